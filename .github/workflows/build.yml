name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python packaging/run tests

  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu, since the bundle needs the glibc that it was built with.
          - { os: ubuntu-22.04, installer: deb, program: /usr/bin/desktopsync }
          - { os: macos-latest, installer: dmg, program: installed/DesktopSync.app/Contents/MacOS/desktopsync }
          - { os: windows-latest, installer: zip, program: installed/desktopsync/desktopsync.exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python packaging/build
      - if: matrix.installer == 'deb'
        run: sudo apt-get install --yes --no-install-recommends ./dist/*.deb
      - if: matrix.installer == 'dmg'
        run: hdiutil attach -mountpoint installed dist/*.dmg
      - if: matrix.installer == 'zip'
        run: python -m zipfile --extract dist/*.zip installed
      - run: python packaging/smoke.py ${{ matrix.program }}
      - uses: actions/upload-artifact@v6
        with:
          name: desktopsync-${{ matrix.installer }}
          path: dist/*.${{ matrix.installer }}
          if-no-files-found: error
