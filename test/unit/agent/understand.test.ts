import { homedir } from "node:os"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { decodeInput } from "../../../packages/custody/src/agent/input.ts"
import { allTools } from "../../../packages/custody/src/agent/tools/all.ts"

const decoded = (name, input) =>
  Effect.runSync(
    Effect.catch(
      decodeInput(
        allTools.find((tool) => tool.name === name),
        input,
      ),
      ({ message }) => Effect.succeed(message),
    ),
  )

const [command, id] = ["x", "t"]

it.each([
  [
    "shell",
    { command, timeout: "5000", workdir: null, background: "false" },
    { command, timeout: 5000, background: false },
  ],
  ["shell", { command, workdir: "~" }, { command, workdir: homedir() }],
  ["shell", { command, workdir: "~/a b" }, { command, workdir: `${homedir()}/a b` }],
  ["shell", { command, env: '{"A": 1, "workdir": "~"}' }, { command, env: { A: "1", workdir: "~" } }],
  ["shell", JSON.stringify({ command }), { command }],
  ["terminal_start", { command, port: "80", wait: null }, { command, wait: { port: 80 } }],
  ["terminal_start", { command, wait: '{"text": "[\\"a\\"]", "url": null}' }, { command, wait: { text: ["a"] } }],
  ["terminal_wait", { id, text: '["PASS", "FAIL"]' }, { id, text: ["PASS", "FAIL"] }],
  ["terminal_wait", { id, text: 404 }, { id, text: "404" }],
  ["terminal_write", { id, keys: "Enter" }, { id, keys: ["Enter"] }],
  ["terminal_write", { id, keys: '["Up", "1"]' }, { id, keys: ["Up", "1"] }],
  ["pty_capture", { command, steps: '[{"quiet": "50", "text": null}]' }, { command, steps: [{ quiet: 50 }] }],
])("%s understands %j", (name, input, meant) => expect(decoded(name, input)).toEqual(meant))

it.each([
  ["shell", { command: "true", workdir: "~other/5" }],
  ["shell", { command: '["a"]', env: { A: "null" } }],
  ["terminal_wait", { id, text: ['["dev"]'] }],
  ["terminal_write", { id: "1", text: '["a", "b"]' }],
  ...["[1, 2]", "[]", "[ok]", "42", "null", '"a"'].map((text) => ["terminal_wait", { id, text }]),
])("%s leaves the texts of %j as they are", (name, input) => expect(decoded(name, input)).toEqual(input))

it.each(["5s", "", "1.5", "null", "true", "-1"])("a timeout of %j is refused", (timeout) =>
  expect(decoded("shell", { command, timeout })).toMatch(/^Invalid arguments[^]*timeout/),
)
