- &gate
  id: sensorgate
  name: sensorgate
  description: Run the sensors over what this branch changed, as it is being committed or pushed
  entry: sensorgate run --pre-commit
  language: python
  # The gate finds the change itself: pre-commit's list leaves out deletions, and splits projects into batches.
  pass_filenames: false
  always_run: true
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- <<: *gate
  id: sensorgate-system
  description: The same with the sensorgate on PATH, so that a sensor's `python` is yours and not the hook's
  language: system
