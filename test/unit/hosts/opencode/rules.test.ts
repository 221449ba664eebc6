import { expect, it } from "vitest"
import { restrictsCommands } from "../../../../packages/custody/src/hosts/opencode/permission/rules.ts"

it.each([
  [false, "* * allow"],
  [false, "* * allow", "read *.env ask"],
  [false, "shell rm* deny", "* * allow"],
  [true],
  [true, "shell * allow"],
  [true, "* * ask", "shell ls allow"],
  [true, "* * allow", "shell rm* deny"],
  [true, "* * allow", "sh?l* rm* ask"],
  [true, "* * allow", "external_directory /etc/* ask"],
])("rules restrict commands: %s for %j, %j", (expected, ...lines) => {
  const rules = lines.map((line) => line.split(" ")).map(([action, resource, effect]) => ({ action, resource, effect }))
  expect(restrictsCommands(rules)).toBe(expected)
})
