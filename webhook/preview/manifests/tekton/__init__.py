"""The pods that Tekton would make of Tasks and Pipelines."""
