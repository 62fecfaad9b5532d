# Two rows that wrap git. No shell is involved: the last line of each is the argument vector.
#   grammar serve --allow-exec --workspace path/to/a/repository
#   grammar import rows examples/git.yaml
#   grammar call GIT_LOG 3

- key: GIT_LOG
  type: fn
  target: exec
  ontology: version-control
  provider: git
  effect: read
  content: |
    # WHAT: List the workspace's latest git commits, one to a line.
    # WHEN_TO_USE: someone asks what changed lately, in the repository or in one file.
    # ARGS: $1 = count (integer, default 10) - how many commits.
    #   $2 = path (optional) - only commits that touch this file or folder.
    # EX: [GIT_LOG]3[/GIT_LOG]
    # TESTS: lines that start with a short hash.
    #   expect matches /^[0-9a-f]{7}/
    ["git", "log", "--max-count=$1", "--format=%h %as %an: %s", "--", "$2"]

- key: GIT_STATUS
  type: fn
  target: exec
  ontology: version-control
  provider: git
  effect: read
  content: |
    # WHAT: Show the workspace's git branch and its uncommitted files.
    # WHEN_TO_USE: you need to know which branch is checked out, or whether work is uncommitted.
    # ARGS: none.
    # EX: [GIT_STATUS][/GIT_STATUS]
    # TESTS: a branch line, then a line for each changed file.
    #   expect contains "## "
    ["git", "--no-optional-locks", "status", "--short", "--branch"]
