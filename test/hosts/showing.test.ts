// What `custody ps` and `custody stop` see of each host's jobs.
import { execFile } from "node:child_process"
import { readdirSync } from "node:fs"
import { promisify } from "node:util"
import { describe, expect, it } from "vitest"
import { cli, openMcp } from "./support/drivers/mcp.ts"
import { custody, ownHost } from "./support/Host.ts"
import { Pi } from "./support/Pi.ts"
import { daemonsOf } from "./support/runtime.ts"

const inOpenCode = async (options) => {
  const host = await ownHost({ plugins: [custody(options)] })
  const session = await host.session()
  return { runtime: host.runtime, call: (tool, input) => session.call(tool, input) }
}

const inPi = async (effectCustody) => {
  const pi = await Pi.open({ settings: { effectCustody } })
  return { runtime: pi.runtime, call: (tool, input) => pi.call(tool, input) }
}

const hosts = [
  { name: "custody mcp", shown: () => openMcp(undefined, ["--show-jobs"]), hidden: () => openMcp() },
  { name: "pi", shown: () => inPi({ showJobs: true }), hidden: () => inPi() },
  { name: "opencode", shown: () => inOpenCode({ showJobs: true }), hidden: () => inOpenCode() },
]

const start = { command: "sleep 200", name: "web" }

describe.each(hosts)("$name", ({ name, shown, hidden }) => {
  it("shows its jobs to the CLI, which can stop them, and needs no daemon for that", async () => {
    const { runtime, call } = await shown()
    const run = (...args) =>
      promisify(execFile)(process.execPath, [cli, ...args], { env: { XDG_RUNTIME_DIR: runtime } })
    await call("terminal_start", start)
    expect(JSON.parse((await run("ps", "--json")).stdout)).toMatchObject([{ ...start, host: name, status: "running" }])
    expect(daemonsOf(runtime)).toEqual([])
    await run("stop", "web")
    expect(await call("terminal_list")).toContain("(web) was stopped")
  })

  it("makes no socket unless it is asked to", async () => {
    const { runtime, call } = await hidden()
    expect(await call("terminal_start", start)).toContain("is running")
    expect(readdirSync(runtime)).not.toContain("effect-custody")
  })
})
