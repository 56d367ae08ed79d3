# shellcheck shell=bash
# Drives headless Chromium through chromedriver's WebDriver protocol. BROWSER_DIR holds the state, so
# that the tests of one file share a browser.

# browser_start DIR
browser_start() {
  export BROWSER_DIR=$1
  local port='' tries session
  # It can look up no name but the loopback's.
  local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost'
    --hide-scrollbars --disable-lcd-text '--window-size=1280,900' "--user-data-dir=$BROWSER_DIR/profile")
  [ "$(id -u)" != 0 ] || flags+=(--no-sandbox)
  mkdir -p "$BROWSER_DIR/downloads"
  : >"$BROWSER_DIR/log"
  HOME=$BROWSER_DIR chromedriver --port=0 >>"$BROWSER_DIR/log" 2>&1 3>&- &
  echo $! >"$BROWSER_DIR/pid"
  for ((tries = 0; tries < 600 && ${#port} == 0; tries++)); do
    sleep 0.05
    port=$(sed -n 's/.*started successfully on port \([0-9]*\).*/\1/p' "$BROWSER_DIR/log")
  done
  export BROWSER_URL=http://127.0.0.1:${port:?chromedriver did not start}/session
  session=$(webdriver POST '' "$(printf '%s\n' "${flags[@]}" | jq -Rn \
    --arg binary "$(command -v chromium)" --arg downloads "$BROWSER_DIR/downloads" \
    '{capabilities: {alwaysMatch: {timeouts: {implicit: 30000}, "goog:loggingPrefs": {browser: "WARNING"},
      "goog:chromeOptions": {binary: $binary, args: [inputs],
                             prefs: {"download.default_directory": $downloads}}}}}')" .sessionId) ||
    return
  BROWSER_URL+=/$session
}

browser_stop() {
  [ -s "${BROWSER_DIR-}/pid" ] || return 0
  webdriver DELETE '' >/dev/null || true
  kill "$(cat "$BROWSER_DIR/pid")"
}

# webdriver METHOD PATH [BODY [FILTER]] prints the answer's value, through a jq filter.
webdriver() {
  local answer
  answer=$(curl --silent --show-error --noproxy '*' --max-time 120 -X "$1" ${3:+--data-binary "$3"} \
    -H 'Content-Type: application/json' "$BROWSER_URL$2") || return
  [ "$answer" = '{"value":null}' ] ||
    jq -r ".value | if type == \"object\" and .error and .message then error(.message)
      else ${4:-values} end" <<<"$answer"
}

# as_json TEXT... prints strings, with commas. jq would take longer to start than most calls take.
as_json() {
  local text comma=
  for text; do
    text=${text//\\/\\\\}
    text=${text//\"/\\\"}
    printf '%s"%s"' "$comma" "${text//$'\n'/\\n}"
    comma=,
  done
}

# in_page SCRIPT [ARGUMENT...] prints what the body of a function returns. It may use await.
in_page() {
  webdriver POST /execute/sync "{\"args\": [$(as_json "${@:2}")],
    \"script\": $(as_json "return (async function () { $1 })(...arguments)")}"
}

visit() {
  webdriver POST /url "{\"url\": $(as_json "$1")}"
}

# element SELECTOR waits for one. A selector that starts with / is an XPath, and any other is CSS.
element() {
  local using="css selector"
  [[ $1 != /* ]] || using=xpath
  webdriver POST /element "{\"using\": \"$using\", \"value\": $(as_json "$1")}" '.[]'
}

# click SELECTOR tries again if the page was drawn anew in between.
click() {
  webdriver POST "/element/$(element "$1")/click" '{}' 2>/dev/null ||
    webdriver POST "/element/$(element "$1")/click" '{}'
}

# press TEXT clicks the button or link whose text starts so: in the dialog, if one is open.
press() {
  click "//*[(self::button or self::a) and starts-with(., '$1') and not(@disabled)
    and (ancestor::dialog or not(//dialog))]"
}

# type_in SELECTOR TEXT replaces what a field holds.
type_in() {
  local found
  found=$(element "$1")
  webdriver POST "/element/$found/clear" '{}'
  webdriver POST "/element/$found/value" "{\"text\": $(as_json "$2")}"
}

# sees SELECTOR TEXT... waits until the elements that match hold every text between them.
sees() {
  # shellcheck disable=SC2016 # This is JavaScript.
  in_page '
    const [selector, ...texts] = arguments;
    const shown = () => [...document.querySelectorAll(selector)].map((each) => each.textContent).join("\n");
    const missing = () => texts.filter((text) => !shown().includes(text));
    for (let tries = 0; missing().length && tries < 1000; tries++) {
      await new Promise((resume) => setTimeout(resume, 20));
    }
    if (missing().length) {
      throw new Error(`${selector} lacks ${missing()}. The page has: ${document.body.innerText}`);
    }' "$@"
}

count_of() {
  in_page 'return document.querySelectorAll(arguments[0]).length' "$1"
}

# The warnings and errors on the console since the last call.
browser_console() {
  webdriver POST /se/log '{"type": "browser"}' '.[].message'
}

devtools() {
  webdriver POST /goog/cdp/execute "{\"cmd\": \"$1\", \"params\": $2}" "${3:-empty}"
}

# screenshot FILE [light|dark [HEIGHT]] takes the whole page, or its top.
screenshot() {
  local height
  devtools Emulation.setEmulatedMedia "{\"features\": [{\"name\": \"prefers-color-scheme\", \"value\": \"${2:-light}\"}]}"
  height=${3:-$(in_page 'return Math.max(document.body.scrollHeight, 760)')}
  devtools Emulation.setDeviceMetricsOverride \
    "{\"width\": 1280, \"height\": $height, \"deviceScaleFactor\": 1, \"mobile\": false}"
  webdriver GET /screenshot | base64 -d >"$1"
  devtools Emulation.clearDeviceMetricsOverride '{}'
}
