// Plays one story through the public API, and holds what happens against the model.
import assert from "node:assert/strict"
import { Deferred, Effect, Exit, Fiber, Scope, Stream } from "effect"
import {
  type Command,
  type CommandOptions,
  type Job,
  pipeline,
  PtyCapture,
  type Result,
  Shell,
  TerminalManager,
} from "effect-custody"
import { checkDisplay, readThrough } from "./channels.ts"
import { checkCapture, checkReading, judge, LinkLost, type Play, type Round } from "./judge.ts"
import { checkBytes, cutShort, exchangeOf, fatesOf, summaryOf } from "./model.ts"
import { refusing } from "./services.ts"
import { type Channel, isRead, maxMemory, scriptOf, secret, type Story } from "./story.ts"

const commandOf = (story: Story): Command => {
  const argv = ["/bin/sh", "-c", scriptOf(story)]
  return story.piped ? pipeline(argv, ["cat"]) : argv
}

const optionsOf = (story: Story): CommandOptions => ({
  owner: story.tag,
  pty: story.pty,
  leftovers: story.leftovers,
  secrets: story.secret ? [secret] : [],
  stopOrder: story.stopOrder,
  maxMemory: story.closing === "hog" ? maxMemory : undefined,
})

const start = (story: Story): Play<Job> => TerminalManager.use(({ start }) => start(commandOf(story), optionsOf(story)))

const pause = (millis: number): Effect.Effect<void> => (millis === 0 ? Effect.yieldNow : Effect.sleep(millis))

const withInput = (story: Story): CommandOptions => ({
  ...optionsOf(story),
  stdin: story.steps.map((step) => `${exchangeOf(step).line}\n`).join(""),
})

const run = Effect.fnUntraced(function* (story: Story, round: Round) {
  const result = yield* Shell.use(({ run }) => run(commandOf(story), withInput(story)))
  yield* judge(story, round, result, fatesOf(story))
})

const read = Effect.fnUntraced(function* (story: Story, round: Round, channel: Channel) {
  const reading = yield* readThrough(yield* Shell, channel, commandOf(story), withInput(story), pause(story.delay % 3))
  checkReading(story, round, reading)
  if (story.secret) round.count(`secret: in the data of ${channel}`)
})

const capture = Effect.fnUntraced(function* (story: Story, round: Round) {
  const steps = story.steps.flatMap((step) => [
    ...("resize" in step ? [step] : []),
    { input: `${exchangeOf(step).line}\n` },
    { after: { text: `${exchangeOf(step).answer}\n` } },
  ])
  const events = [{ after: { text: `ready ${story.tag}\n` } }, ...steps, { input: "quit\n" }]
  const scenario = { executable: "/bin/sh", args: ["-c", scriptOf(story)], inheritEnv: ["PATH"], secrets: [secret] }
  const captured = yield* PtyCapture.use(({ capture }) => capture({ ...scenario, events }))
  checkCapture(story, round, captured)
  if (!story.secret) return
  checkDisplay("the capture", captured)
  round.count("secret: in a capture")
})

/** A handler that is interrupted. Gives its job if the handoff came first, and otherwise judges what became of it. */
const cut = Effect.fnUntraced(function* (story: Story, round: Round) {
  const terminals = yield* TerminalManager
  const started = yield* Deferred.make<void>()
  let replied = false
  const handler = start(story).pipe(
    Effect.ensuring(Deferred.succeed(started, undefined)),
    Effect.flatMap((job) => Effect.andThen(job.detachOnSuccess, pause(1))),
    Effect.map(() => (replied = true)),
  )
  const fiber = yield* Effect.forkChild(Effect.scoped(handler))
  // How long a start takes depends on the load, so half of the interruptions are timed from its end.
  yield* story.delay % 2 === 0 ? pause(story.delay) : Effect.andThen(Deferred.await(started), pause(story.delay % 3))
  yield* Fiber.interrupt(fiber)
  const exit = yield* Fiber.await(fiber)
  if (!Exit.hasInterrupts(exit)) yield* exit

  const [info] = terminals.snapshot({ owner: story.tag })
  if (info?.error?.reason === "LinkLost") throw new LinkLost()
  // Over a link, a job can lose its keeper before `detachOnSuccess` arrives. Its record is then handed over at once.
  const wasOver = round.fault === "killed keeper" && info?.status !== "running"
  assert(
    info?.detached ? replied || wasOver : Exit.isFailure(exit),
    `only a handler that succeeds hands off, and it always does: ${JSON.stringify({ replied, info })}`,
  )
  if (info?.detached) return yield* terminals.get(info.id)
  assert.notEqual(info?.status, "running", "it outlived its interrupted caller")
  if (info?.pid === undefined) round.count("ending: interrupted before its start")
  else {
    const job = yield* terminals.get(info.id)
    yield* judge(story, round, yield* job.wait, [cutShort(story, "stopped interrupted")])
  }
  return undefined
})

const open = (story: Story, round: Round, caller: Scope.Scope): Play<Job | undefined> => {
  if (story.opening === "cut") return cut(story, round)
  if (story.opening === "keep") return Scope.provide(start(story), caller)
  return Effect.scoped(
    Effect.tap(start(story), (job) => (story.opening === "detach" ? job.detach : job.detachOnSuccess)),
  )
}

const refuse = Effect.fnUntraced(function* (story: Story, round: Round, job: Job) {
  yield* Effect.acquireRelease(
    Effect.sync(() => refusing.add(job.pid)),
    () => Effect.sync(() => refusing.delete(job.pid)),
  )
  const attempt: Effect.Effect<unknown, Error> = story.refused === "stop" ? job.stop() : job.signal("SIGTERM")
  const outcome = yield* Effect.match(attempt, { onSuccess: () => "delivered", onFailure: ({ name }) => name })
  assert.equal(outcome, story.refused === "stop" ? "StopFailed" : "Refused")
  const { status, diagnostics } = yield* job.info
  assert.equal(status, "running", "a failed signal ended it")
  assert.match(diagnostics.join(), /EPERM/)
  round.count(`felt: ${outcome} after a failed ${story.refused}`)
}, Effect.scoped)

const converse = Effect.fnUntraced(function* (story: Story, round: Round, job: Job) {
  let { cursor } = yield* job.waitFor({ text: `ready ${story.tag}\n` })
  if (story.refused !== "nothing") yield* refuse(story, round, job)
  for (const step of story.steps) {
    const { line, answer } = exchangeOf(step)
    if ("resize" in step) yield* job.resize(step.resize)
    yield* job.write(`${line}\n`)
    cursor = (yield* job.waitFor({ text: `${answer}\n`, cursor })).cursor
    round.count("resize" in step ? "did: resize" : "did: write")
  }
})

const close = (story: Story, job: Job, caller: Scope.Closeable): Effect.Effect<unknown, Error> =>
  ({
    quit: job.write("quit\n"),
    endInput: job.endInput,
    stop: job.stop(),
    race: Effect.andThen(job.write("quit\n"), Effect.andThen(pause(story.delay % 4), job.stop())),
    signal: job.signal("SIGKILL", { to: "leader" }),
    timeout: job.setTimeout(1 + (story.delay % 4)),
    abandon: Scope.close(caller, Exit.void),
    hog: job.write("hog\n"),
  })[story.closing]

const attend = Effect.fnUntraced(function* (story: Story, round: Round) {
  const caller = yield* Scope.fork(yield* Effect.scope)
  const job = yield* open(story, round, caller)
  if (job === undefined) return
  const reader = yield* Effect.forkScoped(Stream.runCollect(job.output))
  const chunks: Array<Uint8Array> = []
  const exact = yield* Stream.runForEach(job.stdout, (chunk) => Effect.sync(() => chunks.push(chunk))).pipe(
    Effect.as(false),
    Effect.catchIf(
      ({ reason }) => reason === "CutOff",
      () => Effect.succeed(true),
    ),
    Effect.forkScoped,
  )
  const binding = yield* Effect.map(job.bind(countedReleases), ({ value }) => value)

  // A job that has lost its keeper takes no input. Whether it had the right to end is for the judge to say.
  yield* Effect.andThen(converse(story, round, job), close(story, job, caller)).pipe(
    Effect.catchIf(
      (error) => round.fault === "killed keeper" && /JobEnded|Refused/.test(error.name),
      () => Effect.void,
    ),
  )
  const result: Result = yield* job.wait
  const followed = Buffer.concat(yield* Fiber.join(reader)).toString()
  yield* judge(story, round, result, fatesOf(story), followed)
  const wasCutOff = yield* Fiber.join(exact)
  checkBytes("job.stdout", Buffer.concat(chunks).toString(), result.stdout)
  assert.equal(
    wasCutOff,
    result.cutOff?.includes("stdout") ?? false,
    "job.stdout and the result differ on whether it was cut off",
  )
  if (result.stdout.includes(secret)) {
    checkDisplay("what is read of it", [yield* job.read(), yield* job.tail(10), yield* job.info])
    round.count("secret: in the data of job.stdout")
  }
  const again = yield* job.stop()
  if (summaryOf(again) === "failed LinkLost") throw new LinkLost()
  assert.deepEqual(again, result, "a stop after the end gave another result")
  assert.equal(summaryOf(yield* job.info), summaryOf(result), "its info has another ending")
  assert.equal(binding.releases, 1, "the count of its binding's releases")
})

const countedReleases = Effect.acquireRelease(
  Effect.sync(() => ({ releases: 0 })),
  (binding) => Effect.sync(() => binding.releases++),
)

const players: Partial<Record<Story["opening"], (story: Story, round: Round) => Play>> = { run, capture }

export const playJob = (story: Story, round: Round): Play => {
  const { opening } = story
  round.count(`did: ${opening} on ${story.pty ? "a PTY" : "pipes"}`)
  if (story.piped) round.count("did: pipeline")
  if (story.escapes !== "") round.count("did: hostile escapes")
  return isRead(opening) ? read(story, round, opening) : (players[opening] ?? attend)(story, round)
}
