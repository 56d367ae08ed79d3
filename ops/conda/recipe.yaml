# A conda package of the release archive:
#   ARCHIVE=$(ops/release) rattler-build build --recipe ops/conda
# For the other processor's archive, add --target-platform linux-aarch64.
context:
  archive: ${{ env.get("ARCHIVE") }}
  file: ${{ archive | split("/") | last }}

package:
  name: cubby
  version: ${{ (file | split("-"))[1] }}

source:
  path: ${{ archive }}

build:
  # The systemd unit names /usr/local, and is of no use in an environment.
  script: cp -r --parents bin lib/cubby libexec share "$PREFIX"
  # The programs find their own loader and libraries, wherever they lie.
  dynamic_linking:
    binary_relocation: false
  prefix_detection:
    ignore: true

tests:
  - script:
      - cubby --version
      - cubbyd --version
      - cubbyctl --version

about:
  summary: A build cache and remote compilation server for CUDA, HIP, C and C++
  license: Apache-2.0
  license_file:
    - share/doc/cubby/LICENSE
    - share/doc/cubby/licenses/
