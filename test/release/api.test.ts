// The public API, read from the build. It may only grow from each release's record, which is never edited.
import { globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { beforeAll, describe, expect, it } from "vitest"
import plugin from "../../packages/opencode/src/index.ts"
import { root, scratch } from "../support/machine.ts"
import { breaksOf } from "./api/breaks.ts"
import { print } from "./api/shape.ts"
import { loadPlugin, surfaceOf } from "./api/surface.ts"

const read = (file) => JSON.parse(readFileSync(join(import.meta.dirname, file), "utf8"))

describe("the build", () => {
  let built
  beforeAll(async () => void (built = await surfaceOf(root)))

  it.each(globSync("*/api.json", { cwd: import.meta.dirname }))("keeps every promise in %s", (record) => {
    expect(breaksOf(read(record), built.surface)).toEqual([])
  })

  it("matches the checked-in report", async () => {
    const report = Object.entries(built.surface).map(([key, shape]) => `${key} = ${print(shape)}\n`)
    await expect(report.join("\n")).toMatchFileSnapshot("api.txt")
  })

  it("documents every public name", () => {
    expect(built.undocumented).toEqual([])
  })
})

it("the plugin takes each value of each released option, and no unknown option", () =>
  Effect.gen(function* () {
    const directory = yield* scratch
    const loads = (options) => Effect.map(Effect.exit(loadPlugin(plugin, options, directory)), ({ _tag }) => _tag)
    for (const [name, values] of Object.entries(read("0.1.0/plugin-options.json"))) {
      for (const value of values) {
        if (value === "supervisor" && process.platform !== "linux") continue
        expect(yield* loads({ [name]: value }), `${name}: ${JSON.stringify(value)}`).toBe("Success")
      }
    }
    expect(yield* loads({ unheardOf: true })).toBe("Failure")
  }).pipe(Effect.scoped, Effect.runPromise))

describe("the comparison", () => {
  const released = read("0.1.0/api.json")
  const after = (change) => {
    const surface = structuredClone(released)
    const [type, value] = ["type", "value"].map((meaning) => (name) => surface[`effect-custody ${meaning} ${name}`])
    change({ surface, type, value, rpc: surface["effect-custody/rpc value CustodyRpc"].fields.methods.fields })
    return breaksOf(released, surface)
  }
  const rename = ({ fields }, from, to) => {
    fields[to] = fields[from]
    delete fields[from]
  }
  const run = (type) => type("Shell").fields.Service.fields.run.calls[0]

  it.each([
    ["a name", ({ surface }) => (surface["effect-custody value more"] = "string")],
    ["an option", ({ type }) => (type("CommandOptions").fields["more?"] = "string")],
    ["a wider option", ({ type }) => type("CommandOptions").fields["name?"].union.push("number")],
    ["a method", ({ type }) => (type("Job").fields.more = type("Job").fields.tail)],
    ["an optional parameter", ({ type }) => (run(type).takes.fields["2?"] = "string")],
    ["a field of a result", ({ type }) => (type("Result").fields.more = "string")],
    ["an error reason", ({ type }) => type("Refused").fields.reason.union.push('"More"')],
    ["an error", ({ type }) => type("StartError").union.push({ fields: { _tag: '"More"' } })],
    ["a stop reason", ({ type }) => type("StopReason").union.push('"more"')],
    ["a form of command", ({ type }) => type("Command").union.push({ fields: { file: "string" } })],
    ["an optional input over RPC", ({ rpc }) => (rpc.stop.fields.input.fields.Encoded.fields["more?"] = "string")],
  ])("allows %s to be added", (_, change) => {
    expect(after(change)).toEqual([])
  })

  it.each([
    ["value sh is gone", ({ surface }) => delete surface["effect-custody value sh"]],
    ["CommandOptions.cwd is gone", ({ type }) => rename(type("CommandOptions"), "cwd?", "folder?")],
    ["CommandOptions.cwd is now required", ({ type }) => rename(type("CommandOptions"), "cwd?", "cwd")],
    ["Scenario.more is new and required", ({ type }) => (type("Scenario").fields.more = "string")],
    ["OwnerFilter.owner has lost undefined", ({ type }) => (type("OwnerFilter").fields["owner?"] = "string")],
    ["Command has lost string", ({ type }) => type("Command").union.shift()],
    ["Result.text may now be missing", ({ type }) => rename(type("Result"), "text", "text?")],
    ["Job.pid may now be undefined", ({ type }) => (type("Job").fields.pid = { union: ["number", "undefined"] })],
    ['StopReason has lost "idle"', ({ type }) => type("StopReason").union.shift()],
    ['Job.wait<1> may now be "More"', ({ type }) => (type("Job").fields.wait.args[1] = { fields: { _tag: '"More"' } })],
    ["run() now needs Scope", ({ type }) => (run(type).gives.args[2] = "Scope")],
    ["run(…).1 is now required", ({ type }) => rename(run(type).takes, "1?", "1")],
    ["sh can no longer be called", ({ value }) => delete value("sh").calls],
    ["Encoded.owner is now required", ({ rpc }) => rename(rpc.stop.fields.input.fields.Encoded, "owner?", "owner")],
    ["command run.--pty is gone", ({ surface }) => rename(surface["command run"], "--pty?", "--tty?")],
    ["tool terminal_list.all is now required", ({ surface }) => rename(surface["tool terminal_list"], "all?", "all")],
  ])("finds that %s", (sentence, change) => {
    expect(after(change)).toEqual([expect.stringContaining(sentence)])
  })
})
