# A template: copy it to .gitlab-ci.yml. See docs/ci.md.
# Put in your GPU runners' tags, and add a pipeline schedule for the nightly stage.
# To accept new timings, or to make the first baseline, run a pipeline with NEW_BASELINE=1.
workflow:
  auto_cancel:
    on_new_commit: interruptible  # Or a new commit would cancel the pending jobs of the default branch.

variables:
  GPU_TAG: gpu
  KERNWARD_HOME: $CI_PROJECT_DIR/build/kernward

.kernward-cpu:
  image: python:3.12-bookworm
  needs: []

.kernward-gpu:
  tags: [$GPU_TAG]
  needs: []
  cache:
    key: kernels-$CI_JOB_NAME_SLUG
    paths: [build/kernward]

.kernward-reports:
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/**/*.xml

.kernward-nightly:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $NEW_BASELINE

kernward-lint:
  extends: .kernward-cpu
  script:
    - ci/stage lint

kernward-check:
  extends: .kernward-cpu
  script:
    - ci/stage check

kernward-smoke:
  extends: [.kernward-gpu, .kernward-reports]
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
  script:
    - >-
      ci/stage smoke --kw-device gpu
      --kw-results "reports/results.json" --junitxml "reports/results.xml" --kw-html reports/report.html

kernward-regression:
  extends: [.kernward-gpu, .kernward-reports]
  interruptible: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - >-
      ci/stage regression --kw-device gpu
      --kw-results "reports/results.json" --junitxml "reports/results.xml" --kw-html reports/report.html

kernward-nightly:
  extends: [.kernward-gpu, .kernward-reports, .kernward-nightly]
  tags: [$LABEL]
  timeout: 4h
  parallel:
    matrix:
      # List the same tags in the LABELS of kernward-report.
      - LABEL: [gpu]
        SHARD: ["1", "2", "3"]
  script:
    - >-
      ci/stage nightly --kw-device gpu
      --kw-label "$LABEL" --kw-shard "$SHARD/3" --kw-reruns 2
      --kw-results "reports/shards/$LABEL-$SHARD.json" --junitxml "reports/shards/$LABEL-$SHARD.xml"

# Kernels that would harm a GPU ask for a CPU. Without this job, --require-all would miss them every night.
kernward-nightly-cpu:
  extends: [.kernward-cpu, .kernward-reports, .kernward-nightly]
  script:
    - ci/stage nightly --kw-device cpu -m faults --kw-label cpu --kw-results reports/shards/cpu.json

kernward-report:
  extends: [.kernward-cpu, .kernward-nightly]
  needs: [kernward-nightly, kernward-nightly-cpu]
  when: always
  variables:
    LABELS: gpu
    # The last green night's results. A package, unlike a cache, is not evicted.
    BASELINE: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/kernward-baseline/1/nightly.json
  script:
    - >-
      ci/stage merge reports/shards/*.json --require-all --expect-labels "$LABELS,cpu"
      --results reports/nightly.json --html reports/nightly.html
    - |
      if [ -z "${NEW_BASELINE:-}" ]; then
        curl --fail --location --header "JOB-TOKEN: $CI_JOB_TOKEN" --create-dirs \
          --output reports/baseline/nightly.json "$BASELINE" ||
          { echo "There is no baseline to compare with. Run a pipeline with NEW_BASELINE=1." >&2; exit 1; }
        ci/stage compare reports/baseline/nightly.json reports/nightly.json
      fi
    - |
      if [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then
        curl --fail --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file reports/nightly.json "$BASELINE"
      fi
  artifacts:
    when: always
    paths: [reports/nightly.*]
