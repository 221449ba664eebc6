import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { engines } from "../support/engines.ts"
import { need, scratch } from "../support/machine.ts"

const expectHost = (fixture, engine, output) =>
  Effect.map(scratch, (folder) => {
    const host = [process.execPath, join(import.meta.dirname, "fixtures", fixture), engine, folder]
    const options = { encoding: "utf8", timeout: 50_000, killSignal: "SIGKILL" }
    const { stdout, stderr } = spawnSync("sh", ["-c", 'ulimit -n 128 && exec "$@"', "sh", ...host], options)
    expect({ stdout, stderr }).toEqual({ stdout: `${output}\n`, stderr: "" })
  })

for (const { name } of engines) {
  it.live(`a start that runs out of descriptors says so, leaves none open, and spoils no later one (${name})`, () =>
    expectHost("fewDescriptors.ts", name, "Exhausted,exited"),
  )

  it.live(`leftovers are found and told apart with no descriptor to spare (${name})`, (context) => {
    need(context, "setsid")
    return expectHost("blindEnding.ts", name, '{"actions":["adopt","stop"],"diagnostics":[]}')
  })
}

it.live("a spawn leaves no socket open when the only spare descriptors are below a terminal's", () =>
  expectHost("lowDescriptors.ts", "node", "EMFILE,ran"),
)
