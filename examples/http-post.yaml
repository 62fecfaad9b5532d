# A POST with a key from the vault. The line after the block is the JSON body.
#   grammar import rows examples/http-post.yaml
#   grammar vault set GITHUB_TOKEN --host api.github.com
#   grammar call GITHUB_OPEN_ISSUE me my-repo 'A title' --shape   # shows the request and sends nothing

key: GITHUB_OPEN_ISSUE
type: http
target: POST https://api.github.com/repos/$1/$2/issues
auth: bearer:GITHUB_TOKEN
ontology: issue-tracking
provider: github
content: |
  # WHAT: Open an issue in a GitHub repository.
  # WHEN_TO_USE: someone asks you to report a bug or file a request on GitHub.
  # ARGS: $1 = owner - the user or organisation. $2 = repo - the repository.
  #   $3 = title - one line. $4 = text (optional) - the details, in Markdown.
  # EX: [GITHUB_OPEN_ISSUE]your-name|your-repo|Login fails|It started today.[/GITHUB_OPEN_ISSUE]
  # TESTS: the new issue, with its number.
  #   expect number != null
  {"title": "$3", "body": "$4"}
