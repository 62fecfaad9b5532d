# A GET that needs no key. Each argument is escaped for its place in the address.
#   grammar import rows examples/http-get.yaml
#   grammar call GITHUB_RELEASES nodejs node --select '[].tag_name'

key: GITHUB_RELEASES
type: http
target: GET https://api.github.com/repos/$1/$2/releases?per_page=$3
ontology: version-control
provider: github
content: |
  # WHAT: List the newest releases of a public GitHub repository.
  # WHEN_TO_USE: someone asks for a project's latest version or its release notes.
  # ARGS: $1 = owner - the user or organisation. $2 = repo - the repository.
  #   $3 = count (integer, default 3) - how many releases.
  # EX: [GITHUB_RELEASES]nodejs|node|1[/GITHUB_RELEASES]
  # TESTS: releases, each with its tag.
  #   expect [0].tag_name != null
