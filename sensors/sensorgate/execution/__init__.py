"""Running jobs: child processes, copies of trees, set-up, reruns, the guard and reviewers."""
