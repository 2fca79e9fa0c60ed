# A template: copy it to .github/workflows/kernward.yml. See docs/ci.md.
# Two repository variables hold the labels of your GPU runners:
#   GPU_RUNNER        for pushes, such as h100. The default is gpu
#   NIGHTLY_RUNNERS   for the nightly matrix, such as ["h100", "gfx908"]. The default is GPU_RUNNER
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

# A group keeps only its latest pending run, so only the runs of a pull request share one.
concurrency:
  group: ${{ github.workflow }}-${{ github.event_name == 'pull_request' && github.ref || github.run_id }}
  cancel-in-progress: true

env:
  KERNWARD_HOME: ${{ github.workspace }}/build/kernward

jobs:
  lint:
    runs-on: ubuntu-latest
    # As root in a container, ci/stage can install the system's PoCL where the wheel does not work.
    container: python:3.12-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: ci/stage lint

  check:
    runs-on: ubuntu-latest
    # As root in a container, ci/stage can install the system's PoCL where the wheel does not work.
    container: python:3.12-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: ci/stage check

  # Not for pull requests, which would let anyone's fork run code on your GPU hosts.
  push:
    if: github.event_name == 'push'
    name: ${{ github.ref_name == github.event.repository.default_branch && 'regression' || 'smoke' }}
    runs-on: ${{ vars.GPU_RUNNER || 'gpu' }}
    timeout-minutes: 120
    env:
      STAGE: ${{ github.ref_name == github.event.repository.default_branch && 'regression' || 'smoke' }}
      DEVICE: ${{ (vars.GPU_RUNNER || 'gpu') == 'ubuntu-latest' && 'cpu' || 'gpu' }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/cache@v6
        with:
          path: build/kernward
          key: kernels-push-${{ github.sha }}
          restore-keys: kernels-push-
      - run: >-
          ci/stage "$STAGE" --kw-device "$DEVICE"
          --kw-results "reports/results.json" --junitxml "reports/results.xml" --kw-html reports/report.html
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: reports
          overwrite: true

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    name: shard ${{ matrix.shard }} on ${{ matrix.label }}
    runs-on: ${{ matrix.label }}
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        label: ${{ fromJSON(vars.NIGHTLY_RUNNERS || format('["{0}"]', vars.GPU_RUNNER || 'gpu')) }}
        shard: [1/3, 2/3, 3/3]
    env:
      LABEL: ${{ matrix.label }}
      SHARD: ${{ matrix.shard }}
      NAME: ${{ matrix.label }}-${{ strategy.job-index }}
      DEVICE: ${{ matrix.label == 'ubuntu-latest' && 'cpu' || 'gpu' }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/cache@v6
        with:
          path: build/kernward
          key: kernels-${{ env.NAME }}-${{ github.sha }}
          restore-keys: kernels-${{ env.NAME }}-
      - run: >-
          ci/stage nightly --kw-device "$DEVICE"
          --kw-label "$LABEL" --kw-shard "$SHARD" --kw-reruns 2
          --kw-results "reports/$NAME.json" --junitxml "reports/$NAME.xml"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ env.NAME }}
          path: reports
          overwrite: true

  # Kernels that would harm a GPU ask for a CPU. Without this job, --require-all would miss them every night.
  nightly-cpu:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    # As root in a container, ci/stage can install the system's PoCL where the wheel does not work.
    container: python:3.12-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: ci/stage nightly --kw-device cpu -m faults --kw-label cpu --kw-results reports/cpu.json
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-cpu
          path: reports
          overwrite: true

  # GitHub keeps a job queued for 24 hours. This ends the wait for a label that has no runner,
  # once the other labels are done, and the report then names it.
  nightly-watch:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    permissions:
      actions: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      PATIENCE_MINUTES: 60
    steps:
      - run: |
          for ((minute = 1; ; minute++)); do
            sleep 60
            jobs=$(gh api --paginate "repos/$GH_REPO/actions/runs/$GITHUB_RUN_ID/jobs" \
              --jq '.jobs[] | select(.name | test("^(shard |nightly-cpu)")) | "\(.status) \(.labels[0])"')
            unserved=$(awk '{ served[$2] += ($1 != "queued") }
              END { for (label in served) if (!served[label]) printf "%s ", label }' <<<"$jobs")
            [ -n "$unserved" ] || exit 0
            if ((minute >= PATIENCE_MINUTES)) && ! grep -q '^in_progress' <<<"$jobs"; then
              echo "::error::No runner has taken a job for: $unserved"
              gh run cancel "$GITHUB_RUN_ID"
              exit 1
            fi
          done

  nightly-report:
    needs: [nightly, nightly-cpu]
    if: always() && (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
    env:
      LABELS: ${{ join(fromJSON(vars.NIGHTLY_RUNNERS || format('["{0}"]', vars.GPU_RUNNER || 'gpu')), ',') }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: reports/shards
          merge-multiple: true
      - run: >-
          ci/stage merge reports/shards/*.json --require-all --expect-labels "$LABELS,cpu"
          --results reports/nightly.json --html reports/nightly.html
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: nightly-report
          path: reports/nightly.*
          overwrite: true
      # The baseline is an artifact of the last green night. A cache could be evicted at any time.
      - name: Compare with the baseline
        if: ${{ !cancelled() && !inputs.new-baseline }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          run=$(gh api "repos/$GH_REPO/actions/artifacts?name=kernward-baseline&per_page=100" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_branch == env.BRANCH and .head_repository_id == .repository_id) | .id]
            | max // empty')
          if [ -z "$run" ]; then
            echo "::error::There is no baseline to compare with. Run this workflow by hand with new-baseline."
            exit 1
          fi
          gh run download "$run" --name kernward-baseline --dir reports/baseline
          ci/stage compare reports/baseline/nightly.json reports/nightly.json
      - if: success() && needs.nightly.result == 'success'
        uses: actions/upload-artifact@v7
        with:
          name: kernward-baseline
          path: reports/nightly.json
          overwrite: true
          retention-days: 90
