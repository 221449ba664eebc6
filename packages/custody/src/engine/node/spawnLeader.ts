// Spawns one leader, and makes it known to its family.
import { writeFileSync } from "node:fs"
import { Deferred, Effect } from "effect"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { isOwnProc, readProc } from "../procfs.ts"
import type { SpawnError } from "../../model/errors.ts"
import type { LeaderExit, Spec } from "../Engine.ts"
import { spawnError } from "../locate.ts"
import { makeToken, marked } from "../marker.ts"
import type { Child, Launch } from "./Child.ts"
import type { ExpectFamily, StageFamily } from "./Family.ts"
import type { Report } from "../treeParts.ts"

export interface Leader {
  readonly child: Child
  readonly family: StageFamily
  readonly exit: Deferred.Deferred<LeaderExit>
}

let jobScore: number | undefined

/** When memory runs out, the kernel is to pick a job before its host. The leader must not have been reaped. */
const raiseOomScore = (pid: number): void => {
  if (process.platform !== "linux" || !isOwnProc()) return
  jobScore ??= Math.min(Number(readProc("self/oom_score_adj") ?? 0) + 500, 1000)
  writeFileSync(`/proc/${pid}/oom_score_adj`, `${jobScore}`)
}

/** One synchronous step, so that the leader never exists unknown to its family. */
export const spawnLeader = (
  spec: Spec,
  launch: Launch,
  expectFamily: ExpectFamily,
  report: Report,
): Effect.Effect<Leader, SpawnError> =>
  Effect.suspend(() => {
    const { argv, grace, io, stopSignal = "SIGTERM" } = spec
    const token = makeToken()
    const exit = Deferred.makeUnsafe<LeaderExit>()
    const ownSession = io._tag === "Pty" || io.session === "own"
    let expected: ReturnType<ExpectFamily> | undefined
    let family: StageFamily | undefined
    try {
      expected = expectFamily({ token, ownSession, argv, grace, stopSignal }, report)
      const onExit = (ending: LeaderExit): void => {
        family?.noteExit()
        Deferred.doneUnsafe(exit, Effect.succeed(ending))
      }
      const child = launch(marked(spec.env, token), { onExit, report })
      if (child instanceof Promise) {
        expected.cancel()
        return Effect.flip(Effect.promise(async () => spawnError(spec, await child)))
      }
      attempt(() => raiseOomScore(child.pid))
      family = expected.born(child.pid)
      return Effect.succeed({ child, family, exit })
    } catch (error) {
      expected?.cancel()
      return Effect.fail(spawnError(spec, errnoOf(error)))
    }
  })
