// The engine that runs everywhere, on `node:child_process`.
import { Deferred, Effect, type Scope } from "effect"
import type { Engine, LeaderExit, Spec } from "../Engine.ts"
import { errnoOf } from "../../common/errno.ts"
import { spawnError } from "../locate.ts"
import type { Launch } from "./Child.ts"
import { makeDiagnostics } from "./diagnostics.ts"
import type { ExpectFamily, Family } from "./Family.ts"
import { withLaunch } from "./launch.ts"
import { makeToken, marked } from "../marker.ts"
import { hostPlatform, type Platform } from "../platform.ts"
import { posixFamilies } from "./posixFamily.ts"
import { makeTree, type Parts } from "./tree.ts"
import { Watchdog } from "./Watchdog.ts"
import { windowsFamilies } from "./windowsFamily.ts"

export type { Platform } from "../platform.ts"

/** One synchronous step, so that the leader never exists unknown to its family. Fails with the errno. */
const spawn = (spec: Spec, launch: Launch, expectFamily: ExpectFamily): Effect.Effect<Parts, string> => {
  const token = makeToken()
  const exit = Deferred.makeUnsafe<LeaderExit>()
  const diagnostics = makeDiagnostics()
  const ownSession = spec.io._tag === "Pty" || spec.io.session === "own"
  let expected: ReturnType<ExpectFamily> | undefined
  let family: Family | undefined
  try {
    expected = expectFamily({ token, ownSession, argv: spec.argv, grace: spec.grace }, diagnostics.report)
    const onExit = (ending: LeaderExit): void => {
      family?.noteExit()
      Deferred.doneUnsafe(exit, Effect.succeed(ending))
    }
    const child = launch(marked(spec.env, token), { onExit, report: diagnostics.report })
    if (child instanceof Promise) {
      expected.cancel()
      return Effect.flip(Effect.promise(() => child))
    }
    family = expected.born(child.pid)
    return Effect.succeed({ child, family, exit, diagnostics })
  } catch (error) {
    expected?.cancel()
    return Effect.fail(errnoOf(error))
  }
}

/** Makes the engine. That starts no process and loads nothing native. */
export const makeNodeEngine = Effect.fnUntraced(function* (
  overrides: Partial<Platform> = {},
): Effect.fn.Return<Engine, never, Scope.Scope> {
  const platform = { ...hostPlatform, ...overrides }
  const watchdog = new Watchdog(platform.os)
  yield* Effect.addFinalizer(() => Effect.promise(() => watchdog.close()))
  const expectFamily = platform.os === "win32" ? windowsFamilies(platform) : posixFamilies(platform, watchdog)

  const start: Engine["start"] = Effect.fnUntraced(function* (spec) {
    const explain = Effect.mapError((code: string) => spawnError(spec, code))
    const { tree, started } = yield* withLaunch(spec, platform, watchdog, (launch) => {
      const acquire = Effect.suspend(() => spawn(spec, launch, expectFamily)).pipe(
        Effect.map((parts) => ({ ...makeTree(parts, platform), started: parts.child.started })),
        explain,
      )
      return Effect.acquireRelease(acquire, ({ close }) => close)
    })
    yield* explain(started)
    return tree
  })

  return { name: "node", start }
})
