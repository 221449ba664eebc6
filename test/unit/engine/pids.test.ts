import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { expect, it } from "vitest"
import { lacking, need } from "../../support/machine.ts"
import { issuedBetween } from "../../../packages/custody/src/engine/node/members/procTable.ts"

it("trusts the pid counter only while it cannot have come round", () => {
  const then = { lastPid: 1000, forks: 50_000, tasks: 200 }
  const range = (now) => issuedBetween(then, { ...then, ...now }, 32_768)
  expect(range({ lastPid: 1010, forks: 50_010 })).toEqual([1001, 1010])
  expect(range({ lastPid: 400, forks: 50_010 })).toBeUndefined()
  expect(range({ lastPid: 1010, forks: 82_400 })).toBeUndefined()
  expect(range({ lastPid: 1010, forks: 52_000, tasks: 31_000 })).toBeUndefined()
  expect(issuedBetween({ lastPid: 0, forks: 0, tasks: 0 }, then, 32_768)).toBeUndefined()
})

it("never signals a reused pid, and finds a stray after the counter wraps", (context) => {
  for (const program of ["unshare", "setsid"]) need(context, program)
  const isolated = ["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c"]
  if (spawnSync("unshare", [...isolated, "echo 9 >/proc/sys/kernel/ns_last_pid"]).status !== 0) {
    lacking(context, "this user cannot have a pid namespace")
  }
  // The shell stays as pid 1, to reap orphans.
  const fixture = ['"$0" "$1"; exit', process.execPath, join(import.meta.dirname, "fixtures/reusedPids.ts")]
  const options = { encoding: "utf8", timeout: 50_000, killSignal: "SIGKILL" }
  const { stdout, stderr } = spawnSync("unshare", [...isolated, ...fixture], options)
  expect({ stdout, stderr }).toEqual({ stdout: "done\n", stderr: "" })
})
