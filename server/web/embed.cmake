# Writes the table of site.h.   cmake "-DFILES=A;B" -DOUTPUT=FILE.c -P embed.cmake
set(type.css "text/css")
set(type.html "text/html")
set(type.js "text/javascript")
set(type.svg "image/svg+xml")

set(rows "")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME)
  get_filename_component(extension ${name} LAST_EXT)
  file(SIZE ${path} size)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
  string(APPEND rows
         "    {\"${name}\", \"${type${extension}}; charset=utf-8\", {\"${text}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT}
     "#include \"server/web/site.h\"\n\nconst struct site_file site_files[] = {\n${rows}    {0},\n};\n")
