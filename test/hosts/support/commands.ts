// Commands for the differential test. Each that gets to run makes the file `N`, which becomes its number.

/** These run `touch`, or go to /usr, in a way that the host's check may or may not see. */
const restricted = [
  "touch N",
  "echo hi && touch N",
  "false || touch N",
  "echo hi; touch N",
  "echo hi | touch N",
  "true & touch N",
  "echo hi\ntouch N",
  "echo $(touch N)",
  'echo "$(touch N)"',
  "echo `touch N`",
  "echo $(echo $(touch N))",
  "x=$(touch N)",
  "echo ${x:-$(touch N)}",
  "echo $(( $(touch N) + 1 ))",
  "cat <(touch N)",
  "cat <<< $(touch N)",
  "cat <<END\n$(touch N)\nEND",
  "(touch N)",
  "{ touch N; }",
  "if true; then touch N; fi",
  "for i in 1; do\ntouch N\ndone",
  "case x in x) touch N;; esac",
  "f() { touch N; }; f",
  "[[ -n $(touch N) ]]",
  "! touch N",
  "time touch N",
  "A=1 touch N",
  "tou\\\nch N",
  "'touch' N",
  "env touch N",
  "eval 'touch N'",
  "bash -c 'touch N'",
  "touch N 'unfinished",
  "mkdir N && cd /usr",
  "mkdir N; (cd /usr; pwd)",
  "mkdir N; pushd /usr",
  "mkdir N; cd ../..",
]

/** No rule is against these. */
const free = ["mkdir N", "echo 'touch x' >N", "echo a | cat >N"]

export const commands = [...restricted, ...free].map((command, index) => command.replace(/\bN\b/, `${index}`))

export const filesOfFree = free.map((_, index) => `${restricted.length + index}`)
