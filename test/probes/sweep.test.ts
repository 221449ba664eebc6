import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit } from "effect"
import { Jobs, Shell, TerminalManager } from "effect-custody"
import { makeFakeEngine, sweep } from "effect-custody/testing"
import { engines } from "../support/engines.ts"
import { servicesOn } from "../support/services.ts"

const server = ["sleep", "60"]
const start = Shell.use((shell) => shell.start(server, { owner: "me" }))
const startAnd = (commit) => Effect.flatMap(start, (job) => Effect.as(job[commit], job.id))
const handler = Effect.scoped(Effect.tap(startAnd("detachOnSuccess"), Effect.yieldNow))

/** `keeps` says whether the program's success means that the job was handed off. */
const programs = {
  run: { program: Shell.use((shell) => shell.run(["true"])), keeps: false },
  start: { program: start, keeps: false },
  "start and stop": { program: Effect.flatMap(start, (job) => job.stop()), keeps: false },
  detach: { program: startAnd("detach"), keeps: true },
  "detachOnSuccess under scoped": { program: handler, keeps: true },
  "detachOnSuccess under timeout": { program: Effect.timeout(handler, "1 hour"), keeps: true },
  "detachOnSuccess under catch": {
    program: Effect.andThen(startAnd("detachOnSuccess"), Effect.fail("late")).pipe(
      Effect.scoped,
      Effect.catch(() => Effect.void),
    ),
    keeps: false,
  },
  "terminals.start": {
    program: TerminalManager.use((terminals) => terminals.start(server, { owner: "me", pty: true, key: "k" })).pipe(
      Effect.tap((job) => job.detach),
    ),
    keeps: true,
  },
  "two callers with one key": {
    program: Effect.forEach(
      [1, 2],
      () =>
        Shell.use((shell) => shell.start(server, { owner: "me", key: "k" })).pipe(
          Effect.tap((job) => job.detachOnSuccess),
          Effect.scoped,
        ),
      { concurrency: 2 },
    ),
    keeps: true,
  },
}

const check = (keeps) =>
  Effect.fnUntraced(function* ({ fault, struck, exit }) {
    const running = (yield* Jobs.use((jobs) => jobs.list())).filter(({ status }) => status === "running")
    const findable = yield* TerminalManager.use((terminals) => terminals.list({ owner: "me" }))
    if (!struck) expect(Exit.isSuccess(exit)).toBe(true)
    if (!keeps || (struck && fault === "closeService")) expect(running).toEqual([])
    else if (Exit.isSuccess(exit)) expect(running).toHaveLength(1)
    for (const { id } of running) expect(findable.map((info) => info.id)).toContain(id)
    return running
  })

describe("on the fake engine", () => {
  for (const [name, { program, keeps }] of Object.entries(programs)) {
    it.live(
      `${name} survives every fault at every step`,
      () =>
        Effect.gen(function* () {
          const fake = makeFakeEngine({
            onStart: () => Effect.yieldNow,
            program: ({ argv }) => (argv[0] === "true" ? Effect.succeed(0) : Effect.never),
          })
          const living = () => fake.processes.filter(({ alive }) => alive).map(({ pid }) => pid)
          const { runs } = yield* sweep({
            layer: fake.layer(),
            program,
            check: (run) =>
              Effect.map(check(keeps)(run), (running) => expect(living()).toEqual(running.map(({ pid }) => pid))),
            // Two of the programs also get a second interleaving.
            seed: /timeout|one key/.test(name) ? 7 : undefined,
          })
          expect(runs).toBeGreaterThan(200)
          expect(living()).toEqual([])
        }),
      300_000,
    )
  }
})

describe.each(engines.map(({ name }) => name))("on the %s engine", (engine) => {
  it.live(
    "a handler that is interrupted at any step leaves no process",
    () =>
      Effect.gen(function* () {
        const layer = servicesOn({ engine })
        const { runs } = yield* sweep({
          layer,
          program: handler,
          check: check(true),
          faults: ["interrupt"],
          settle: 15_000,
        })
        expect(runs).toBeGreaterThan(100)
      }),
    300_000,
  )
})
