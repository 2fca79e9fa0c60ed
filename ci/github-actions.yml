# A template: copy it to .github/workflows/kernward.yml. See docs/ci.md.
# Two repository variables hold your runners' labels, and both default to the label gpu:
#   GPU_RUNNER        for pushes, such as h100
#   NIGHTLY_RUNNERS   for the nightly matrix, such as ["h100", "gfx908"]
name: kernward

on:
  push:
  pull_request:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      new-baseline:
        description: Accept this run's timings without comparing them
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  KERNWARD_HOME: ${{ github.workspace }}/build/kernward

jobs:
  without-gpu:
    name: ${{ matrix.stage }}
    runs-on: ubuntu-latest
    # As root in a container, ci/stage can install the system's PoCL where the wheel does not work.
    container: python:3.12-bookworm
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, check]
    steps:
      - uses: actions/checkout@v4
      - run: ci/stage ${{ matrix.stage }}

  # Not for pull requests, which would let anyone's fork run code on your GPU hosts.
  push:
    if: github.event_name == 'push'
    name: ${{ github.ref_name == github.event.repository.default_branch && 'regression' || 'smoke' }}
    runs-on: [self-hosted, "${{ vars.GPU_RUNNER || 'gpu' }}"]
    timeout-minutes: 60
    env:
      STAGE: ${{ github.ref_name == github.event.repository.default_branch && 'regression' || 'smoke' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: build/kernward
          key: kernels-push-${{ hashFiles('kernels/**', 'solvers/**', 'regressions/**') }}
          restore-keys: kernels-push-
      - run: >-
          ci/stage "$STAGE" --kw-device gpu
          --kw-results reports/results.json --kw-html reports/report.html --junitxml reports/junit.xml
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: reports
          overwrite: true

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: [self-hosted, "${{ matrix.gpu }}"]
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        gpu: ${{ fromJSON(vars.NIGHTLY_RUNNERS || '["gpu"]') }}
        shard: [1/3, 2/3, 3/3]
    env:
      NAME: ${{ matrix.gpu }}-${{ strategy.job-index }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: build/kernward
          key: kernels-${{ env.NAME }}-${{ hashFiles('kernels/**', 'solvers/**', 'regressions/**') }}
          restore-keys: kernels-${{ env.NAME }}-
      - run: >-
          ci/stage nightly --kw-device gpu --kw-shard ${{ matrix.shard }} --kw-reruns 2
          --kw-results "reports/$NAME.json" --junitxml "reports/$NAME.xml"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ env.NAME }}
          path: reports
          overwrite: true

  # Kernels that would harm a GPU ask for a CPU. Without this job, --require-all would miss them every night.
  nightly-cpu:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    container: python:3.12-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: ci/stage nightly --kw-device cpu -m faults --kw-results reports/cpu.json
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-cpu
          path: reports
          overwrite: true

  nightly-report:
    needs: [nightly, nightly-cpu]
    if: ${{ !cancelled() && needs.nightly.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: reports/shards
          merge-multiple: true
      - run: >-
          ci/stage merge reports/shards/*.json --require-all
          --results reports/nightly.json --html reports/nightly.html
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: nightly-report
          path: reports/nightly.*
          overwrite: true
      # The baseline is the last green night's results.
      - if: ${{ !cancelled() && !inputs.new-baseline }}
        id: baseline
        uses: actions/cache/restore@v4
        with:
          path: reports/baseline.json
          key: baseline-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: baseline-
      - if: ${{ !cancelled() && steps.baseline.outputs.cache-matched-key }}
        run: ci/stage compare reports/baseline.json reports/nightly.json
      - run: ci/stage merge reports/nightly.json --results reports/baseline.json
      - if: needs.nightly.result == 'success'
        uses: actions/cache/save@v4
        with:
          path: reports/baseline.json
          key: baseline-${{ github.run_id }}-${{ github.run_attempt }}
