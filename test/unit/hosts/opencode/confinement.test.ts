import { expect, it } from "vitest"
import { hasSameFrame } from "../../../../packages/custody/src/hosts/opencode/permission/confinement.ts"

it.each([
  [true, "box sh -c 'python3 -q'", "print('a')", `box sh -c 'print('\\''a'\\'')'`],
  [true, 'box sh -c "bash"', 'echo "$x"', 'box sh -c "echo \\"\\$x\\""'],
  [true, "box sh -c bash", "sh", "box sh -c sh"],
  [true, "box sh -c 'bash'; tidy", "ls", "box sh -c 'ls'; tidy"],
  [false, "bash", "npm ci", "box sh -c 'npm ci'"],
  [false, "box --net sh -c 'bash'", "npm ci", "box sh -c 'npm ci'"],
  [false, "box sh -c 'bash'", "ls", "box sh -c 'ls' | filter"],
  [false, "box sh -c 'bash'", "rm x", "box sh -c 'trash x'"],
  [false, "box YmFzaA==", "ls", "box bHM="],
  [false, "bash", "''", "box ''"],
])("%s: a terminal of %j has the frame that turns %j into %j", (expected, script, line, rewritten) => {
  expect(hasSameFrame(script, line, rewritten)).toBe(expected)
})
