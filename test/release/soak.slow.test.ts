import { execFile } from "node:child_process"
import { join } from "node:path"
import { expect, it } from "vitest"
import { applies, faultWeights } from "../../packages/tools/soak/faults.ts"
import { engines, jobsPerRound } from "../../packages/tools/soak/Report.ts"
import { sandboxObstacle } from "../../packages/tools/soak/sandbox.ts"
import { lacking, need, root } from "../support/machine.ts"

const soak = (...flags) =>
  new Promise((resolve) =>
    execFile(process.execPath, [join(root, "packages/tools/soak/main.ts"), ...flags], (error, stdout, stderr) =>
      resolve({ exitCode: error?.code ?? 0, stdout, stderr }),
    ),
  )

const faults = Object.keys(faultWeights)

/** The table has a row for each of these only if such a story was played to its end. */
const kinds = Object.entries({
  "secret: in the data of": ["a result", "exec", "string", "lines", "stream", "job.stdout"],
  "secret: in": ["a capture", "the state of a session"],
  "leftover:": ["reader", "daemon", "shared daemon", "holder", "idler", "daemon at a stop", "shared daemon at a stop"],
  "session: state after": ["exit", "interrupted", "timeout", "race"],
  "ready:": ["held", "failed with ended", "failed with timeout"],
  "restart: of a": ["running job", "stopped job"],
}).flatMap(([start, ends]) => ends.map((end) => `${start} ${end} |`))

for (const engine of engines) {
  it.concurrent(
    `the model holds through every fault on the ${engine} engine`,
    { timeout: 300_000 },
    async (context) => {
      if (process.platform !== "linux") context.skip("the soak needs Linux")
      for (const program of ["unshare", "prlimit", "mount", "setsid", "bash"]) need(context, program)
      const obstacle = sandboxObstacle()
      if (obstacle !== undefined) lacking(context, `this user cannot have namespaces: ${obstacle}`)

      const jobs = faults.length * jobsPerRound
      const { exitCode, stdout, stderr } = await soak("--seed", "slice", "--engine", engine, "--jobs", `${jobs}`)
      expect(exitCode, stdout + stderr).toBe(0)
      const rows = [
        `jobs | ${jobs} |`,
        ...faults
          .filter((fault) => fault !== "none" && applies(fault, engine, 0))
          .map((fault) => `fault: ${fault} | 1 |`),
        engine === "daemon" ? "felt: a lost job with killed daemon" : "felt: StopFailed",
        engine === "daemon" ? "measured: the daemon" : "measured: the host",
        "felt: a diagnostic with full disk",
        "did: capture",
        "did: resize",
        "did: stream",
        "did: pipeline",
        "did: hostile escapes",
        "ending: stopped limit",
        ...kinds,
      ]
      for (const row of rows) expect(stdout).toContain(`| ${row}`)
    },
  )
}

it("refuses a flag that makes no sense", async () => {
  expect(await soak("--jobs", "many")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--jobs takes") })
})
