import { beforeEach, expect, it } from "@effect/vitest"
import { Effect, Logger } from "effect"
import { openSession } from "../../packages/custody/src/job/handle/session.ts"
import { plainRunner } from "../../packages/custody/src/job/handle/Runner.ts"
import { internals } from "../../packages/custody/src/Jobs.ts"
import { layer } from "../../packages/custody/src/layer.ts"
import { Refused } from "../../packages/custody/src/model/errors.ts"
import { needNewBash } from "../support/machine.ts"

beforeEach(needNewBash)

it.live("a session that could not fetch a command's changes runs nothing more, and cannot be copied", () =>
  Effect.gen(function* () {
    const { backend, defaults } = yield* internals
    let isCut = false
    const lost = new Refused({ reason: "LinkLost", message: "The link is lost." })
    const cuttable = (job) => ({
      id: job.id,
      call: (name, ...args) => (isCut && name === "sessionReport" ? Effect.fail(lost) : job.call(name, ...args)),
    })
    const start = (...args) => Effect.map(backend.start(...args), cuttable)
    const session = yield* openSession(plainRunner({ start }, Effect.succeed(defaults)))
    const run = (script) =>
      Effect.scoped(Effect.flatMap(session.start({ kind: "shell", gives: "result" }, script), ({ outcome }) => outcome))

    isCut = true
    expect((yield* run("cd /usr")).exitCode).toBe(0)
    isCut = false
    for (const next of [run("pwd"), run("pwd"), openSession(session)])
      expect(yield* Effect.flip(next)).toMatchObject({ reason: "LinkLost", message: expect.stringMatching(/new one/) })
  }).pipe(Effect.provide([layer(), Logger.layer([])])),
)
