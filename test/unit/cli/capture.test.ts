// The built CLI, as users get it.
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect } from "effect"
import { afterAll, beforeAll, expect, it } from "vitest"
import { alive, need, root, until } from "../../support/machine.ts"

const cli = join(root, "dist/cli/custody.js")
const cwd = mkdtempSync(join(tmpdir(), "custody-test-"))
const custody = (...args) => spawnSync(process.execPath, [cli, ...args], { cwd, encoding: "utf8" })
const write = (name, text) => writeFileSync(join(cwd, name), text)
const read = (name) => readFileSync(join(cwd, name), "utf8")
const approve = ["--approve", "/bin/sh"]

const greeting = (name) => `\uFEFF{ // greets
  "Executable": "/bin/sh", "args": ["-c", "printf 'name? '; read x; echo hi $x; exit 3"],
  "events": [{ "after": { "text": "name? " } }, { "at": 50, "input": "${name}\\r" },], }`

let first

beforeAll(() => {
  write("ann.json", greeting("Ann"))
  write("bob.json", greeting("Bob"))
  first = custody("capture", "ann.json", ...approve, "--json", "-o", "a.json")
  custody("capture", "ann.json", ...approve, "-o", "a.cast")
})
afterAll(() => rmSync(cwd, { recursive: true, force: true }))

it("capture prints the same JSON that it saves, and exits with 0 however the program ended", () => {
  expect(first).toMatchObject({ status: 0, stderr: "", stdout: read("a.json") })
  expect(JSON.parse(first.stdout)).toMatchObject({ version: 1, exitCode: 3, screen: { text: "name? Ann\nhi Ann" } })
})

const redirected = (redirection, ...args) =>
  spawnSync("sh", ["-c", `"$@" ${redirection}`, "sh", process.execPath, cli, ...args], { cwd, encoding: "utf8" })

it("output that cannot be written is trouble, and the capture is still saved", (context) => {
  if (!existsSync("/dev/full")) context.skip("this system has no /dev/full")
  const trouble = { status: 2, stderr: expect.stringContaining("ENOSPC") }
  expect(redirected(">/dev/full", "capture", "bob.json", ...approve, "-o", "saved.json")).toMatchObject(trouble)
  expect(redirected(">/dev/full", "show", "saved.json")).toMatchObject(trouble)
})

it("saving to /dev/stdout keeps what its file holds", () => {
  write("all.log", "earlier\n")
  redirected(">>all.log", "capture", "bob.json", ...approve, "--format", "asciicast-v2", "-o", "/dev/stdout")
  expect(read("all.log")).toMatch(/^earlier\nname\? Bob\nhi Bob\n\{"version":2/)
})

it("diff exits with 0 for the same, 1 for a difference and 2 for trouble", () => {
  expect(custody("capture", "bob.json", ...approve, "-o", "b.json")).toMatchObject({
    stdout: "name? Bob\nhi Bob\n",
    stderr: "custody: The program exited with code 3.\n",
  })
  expect(custody("diff", "a.json", "a.cast")).toMatchObject({ status: 0, stdout: "" })
  const screens = "-   1 | name? Ann\n+   1 | name? Bob"
  expect(custody("diff", "a.json", "b.json")).toMatchObject({ status: 1, stdout: expect.stringContaining(screens) })
  expect(custody("diff", "a.json", "none")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("does not exist"),
  })
})

it("show prints the screen at a time, warns of a cut, and draws well-formed XML", (context) => {
  write("cut.cast", '{"version":2,"width":20,"height":2}\n[1,"o","<a>&"]\n[2,"o","b"]\n[3,"o","c')
  expect(custody("show", "cut.cast", "--at", "1.5s")).toMatchObject({
    status: 0,
    stdout: "<a>&\n",
    stderr: expect.stringContaining("cut off"),
  })
  expect(custody("show", "cut.cast", "--at", "2000", "--svg", "out.svg").status).toBe(0)
  need(context, "python3")
  const script = "import xml.etree.ElementTree as x; print(''.join(x.parse('out.svg').getroot().itertext()).strip())"
  expect(spawnSync("python3", ["-c", script], { cwd, encoding: "utf8" }).stdout).toBe("<a>&b\n")
})

it("asciinema reads our v2, and we read its own", (context) => {
  need(context, "asciinema")
  // It wants a terminal, which our own `run` gives it.
  const asciinema = (...args) =>
    custody(
      "run",
      "--pty",
      "--env",
      `ASCIINEMA_CONFIG_HOME=${cwd}`,
      "--env",
      "LC_ALL=C.UTF-8",
      "--",
      "asciinema",
      ...args,
    )
  expect(asciinema("cat", "a.cast")).toMatchObject({ status: 0, stdout: expect.stringMatching(/name\? Ann\s+hi Ann/) })
  asciinema("rec", "--quiet", "--command", "echo theirs", "theirs.cast")
  expect(custody("show", "theirs.cast").stdout).toContain("theirs\n")
})

it.each([
  [["ann.json"], "not approved"],
  [["ann.json", ...approve, "-o", "ann.json"], "it is the scenario"],
  [["ann.json", ...approve, "-o", "none/a.json"], "folder does not exist"],
  [["ann.json", ...approve, "-o", "."], "it is a folder"],
  [["a.json", ...approve], "a.json: Invalid version (line 2, column 14): there is no such field"],
])("capture %j is trouble, before anything runs", (args, message) => {
  expect(custody("capture", ...args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(message) })
})

it("a leftover's command line cannot steer the reader's terminal", () => {
  const script = `trap '' HUP; mkfifo ready; sh -c ': >ready; sleep 30; :' "$0" & cat ready`
  write("leaves.json", JSON.stringify({ executable: "/bin/sh", args: ["-c", script, "\x1b]0;title\x07"] }))
  const { stderr } = custody("capture", "leaves.json", ...approve)
  expect(stderr).toContain("]0;title")
  expect(stderr).not.toContain("\x1b")
})

it("a signal stops the program, and the partial capture is saved", async () => {
  write("long.json", JSON.stringify({ executable: "/bin/sh", args: ["-c", "echo $$; : >up; read x"] }))
  const child = spawn(process.execPath, [cli, "capture", "long.json", ...approve, "-o", "part.json"], { cwd })
  await Effect.runPromise(until(() => existsSync(join(cwd, "up"))))
  child.kill("SIGINT")
  expect(await once(child, "close")).toEqual([130, null])
  const { truncated, status, screen } = JSON.parse(read("part.json"))
  expect([truncated, status, /^\d+$/.test(screen.text), alive(Number(screen.text))]).toEqual([
    true,
    "stopped",
    true,
    false,
  ])
})
