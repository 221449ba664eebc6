// The engine that runs everywhere, on `node:child_process`.
import { Deferred, Effect, type Scope } from "effect"
import type { Engine, LeaderExit, Tree } from "../Engine.ts"
import { errnoOf } from "../errno.ts"
import { locate, spawnError } from "../locate.ts"
import { makeCensus } from "./census.ts"
import { marked } from "./marker.ts"
import { spawnOnPipes } from "./pipeChild.ts"
import { hostPlatform, type Platform } from "./platform.ts"
import { posixFamily } from "./posixFamily.ts"
import { makeProcTable } from "./procTable.ts"
import { makePsTable } from "./psTable.ts"
import { makeTree } from "./tree.ts"

export type { Platform } from "./platform.ts"

/** Makes the engine. That starts no process and loads nothing native. */
export const makeNodeEngine = (overrides: Partial<Platform> = {}): Effect.Effect<Engine, never, Scope.Scope> =>
  Effect.sync(() => {
    const platform = { ...hostPlatform, ...overrides }
    const census = makeCensus(platform.os === "linux" ? makeProcTable() : makePsTable(platform.run))
    const start: Engine["start"] = Effect.fnUntraced(function* (spec) {
      const file = yield* locate(spec)
      const io = spec.io
      if (io._tag === "Pty") return yield* Effect.die("Terminals are not built yet")
      const launch = Effect.suspend(() => {
        const token = crypto.randomUUID().replaceAll("-", "")
        const exit = Deferred.makeUnsafe<LeaderExit>()
        const early: Array<string> = []
        let listener = (message: string): void => void early.push(message)
        const report = (message: string): void => listener(message)
        const onDiagnostic: Tree["onDiagnostic"] = (next) => early.splice(0).forEach((listener = next))
        try {
          const admit = census.expect(token, io.session === "own")
          const onExit = (value: LeaderExit): void => {
            family.noteExit()
            Deferred.doneUnsafe(exit, Effect.succeed(value))
          }
          const child = spawnOnPipes(file, { ...spec, env: marked(spec.env, token) }, io, { onExit, report })
          if (child instanceof Promise)
            return Effect.flatMap(
              Effect.promise(() => child),
              (code) => spawnError(spec, code),
            )
          const family = posixFamily(census, admit(child.pid), platform.kill, report)
          return Effect.succeed(makeTree({ child, family, exit, onDiagnostic }))
        } catch (error) {
          return Effect.fail(spawnError(spec, errnoOf(error)))
        }
      })
      return (yield* Effect.acquireRelease(launch, ({ close }) => close)).tree
    })
    return { name: "node", start }
  })
