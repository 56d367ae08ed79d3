# Writes the table of site.h.   cmake -DSITE=FOLDER -DOUTPUT=FILE.c -P embed.cmake
set(type.css "text/css")
set(type.html "text/html")
set(type.js "text/javascript")
set(type.svg "image/svg+xml")

file(GLOB names RELATIVE ${SITE} ${SITE}/*.css ${SITE}/*.html ${SITE}/*.js ${SITE}/*.svg)
set(rows "")
foreach(name ${names})
  get_filename_component(extension ${name} LAST_EXT)
  file(SIZE ${SITE}/${name} size)
  file(READ ${SITE}/${name} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
  string(APPEND rows
         "    {\"${name}\", \"${type${extension}}; charset=utf-8\", {\"${text}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT}
     "#include \"server/web/site.h\"\n\nconst struct site_file site_files[] = {\n${rows}    {0},\n};\n")
