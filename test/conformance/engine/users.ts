// Whom a job runs as, and where it stands when memory runs out.
import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { Effect, Result } from "effect"
import { linux, pipes, pty, skipUnless } from "./harness.ts"

const score = (pid) => Number(readFileSync(`/proc/${pid}/oom_score_adj`, "utf8"))

export const users = {
  *"runs as another user, who can open its output by name, or says why not"({ engine, start }) {
    const script = 'read; echo "$(id -u) $(id -G)" >/dev/stderr'
    const merged = pipes("input", "output", "stdout")
    for (const options of [{ io: merged }, { io: merged, pipeTo: [["cat", "/dev/stdin"]] }, { io: pty }]) {
      const outcome = yield* Effect.result(start(script, { cwd: "/", uid: 54321, gid: 54322, ...options }))
      if (Result.isFailure(outcome)) {
        const unable = engine.name === "node" && (process.versions.bun !== undefined || options.io === pty)
        const expected = [...(unable ? ["User"] : []), ...(process.getuid() === 0 ? [] : ["BadUser"])]
        assert.ok(expected.includes(outcome.failure.reason), outcome.failure.message)
        continue
      }
      yield* outcome.success.type("\n")
      yield* outcome.success.finish
      assert.equal(outcome.success.text().trim(), "54321 54322")
    }
  },

  *"refuses an id that is none"({ refusal }) {
    for (const uid of [-1, 2 ** 32 - 1, 0.5]) assert.match((yield* refusal(["true"], { uid })).reason, /User$/)
  },

  *"is picked before its host when memory runs out"({ start }) {
    skipUnless(linux, "only Linux has an OOM score")
    const own = score(process.pid)
    const job = yield* start(["sleep", "30"], { pipeTo: [["sleep", "30"]] })
    for (const { pid, ppid } of yield* job.tree.members) {
      assert.deepEqual([score(pid), score(ppid), score(process.pid)], [Math.min(own + 500, 1000), own, own])
    }
  },
}
