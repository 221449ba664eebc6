// Linux systems that are not like Debian: one with only busybox, one with musl, and gVisor.
import { execFileSync } from "node:child_process"
import { copyFileSync, readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { run } from "../release/consumer.ts"
import { need } from "../support/machine.ts"
import { cli, denied, newFolder, project, wholeAnswer } from "./support.ts"

describe("in a root with only busybox, Node and its libraries", () => {
  const inRoot = (context, args, env = {}) => {
    for (const program of ["busybox", "bwrap"]) need(context, program)
    const bin = newFolder()
    copyFileSync(execFileSync("sh", ["-c", "command -v busybox"], { encoding: "utf8" }).trim(), join(bin, "busybox"))
    const applets = execFileSync("busybox", ["--list"], { encoding: "utf8" }).trim().split("\n")
    for (const name of applets.filter((name) => name !== "busybox")) symlinkSync("busybox", join(bin, name))
    const mounts = Object.entries({
      "/bin": bin,
      "/lib": "/lib",
      "/lib64": "/lib64",
      "/node": process.execPath,
      [project]: project,
    })
    const sandbox = [
      ..."bwrap --unshare-all --die-with-parent --proc /proc --dev /dev --tmpfs /tmp".split(" "),
      ...mounts.flatMap(([inside, outside]) => ["--ro-bind-try", outside, inside]),
    ]
    return run(project, [...sandbox, "/bin/env", "-i", "PATH=/bin", `ENGINE=${env.ENGINE}`, "/node", ...args])
  }

  it.for(["supervisor", "node"])("the %s engine runs pipes, a terminal and a pipeline", async (engine, context) => {
    expect(JSON.parse(await inRoot(context, ["app.js"], { ENGINE: engine }))).toEqual({ ...wholeAnswer, engine })
  })

  it("the supervisor keeps every guarantee", async (context) => {
    expect(denied(await inRoot(context, [cli, "doctor", "--json"]))).toEqual([])
  })

  it("the node engine ends an orphan in another session when the host is killed", async (context) => {
    const { guarantees } = JSON.parse(await inRoot(context, [cli, "doctor", "--json", "--engine", "node"]))
    expect(guarantees.filter(({ claim }) => /\bstops\b/.test(claim)).map(({ holds }) => holds)).toEqual([true, true])
  })
})

// No Node for musl is to be had from npm or Debian. musl is recognised by its loader's name, which glibc's is given here.
it("under musl's loader, node-pty's build for glibc is refused before it is loaded", async () => {
  const [loader] = /\/\S*\/ld-linux\S*/.exec(readFileSync("/proc/self/maps", "utf8"))
  const renamed = join(newFolder(), "ld-musl-x86_64.so.1")
  copyFileSync(loader, renamed)
  const noAddons = "data:text/javascript,process.dlopen = () => process.exit(99)"
  const app = (ENGINE) => run(project, [renamed, process.execPath, "--import", noAddons, "app.js"], { ENGINE })
  expect(JSON.parse(await app("node"))).toEqual({
    ...wholeAnswer,
    engine: "node",
    terminal: expect.stringMatching(/^Pty: .*built for glibc.*musl.*from source/),
  })
  expect(JSON.parse(await app("auto"))).toEqual(wholeAnswer)
})

it("under gVisor the doctor gives the true reason for the node engine, which ends jobs with their host", async (context) => {
  need(context, "runsc")
  const gvisor = ["runsc", "--rootless", "--network=none", "--ignore-cgroups", `--root=${newFolder()}`, "do", "--quiet"]
  const report = JSON.parse(await run(project, [...gvisor, process.execPath, cli, "doctor", "--json"]))
  expect(report).toMatchObject({ engine: "node", why: expect.stringMatching(/SO_PEERCRED.*gVisor/) })
  expect(report.guarantees).toContainEqual({ claim: "stops jobs when the host is killed", holds: true })
})
