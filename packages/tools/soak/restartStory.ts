// A server that is started with `ready`, and then restarted, unless it never gets ready.
import assert from "node:assert/strict"
import { Effect, Exit, Scope } from "effect"
import { type Job, type StartOptions, TerminalManager, WaitFailed } from "effect-custody"
import { checkDisplay } from "./channels.ts"
import { checkEnding, type Play, type Round } from "./judge.ts"
import { isAlive } from "./machine.ts"
import { checkBytes, masked } from "./model.ts"
import { below, oneIn, secret, weighted } from "./story.ts"

export interface RestartStory {
  readonly tag: string
  /** It gets ready, exits before that, or hangs until the timeout of its `ready`. */
  readonly startup: "ready" | "ended" | "timeout"
  /** The state that the job is in at each restart. */
  readonly restarts: ReadonlyArray<"running" | "stopped">
  readonly detached: boolean
  readonly pty: boolean
}

export const drawRestartStory = Effect.fnUntraced(function* (tag: string): Effect.fn.Return<RestartStory> {
  return {
    tag,
    startup: yield* weighted({ ready: 3, ended: 1, timeout: 1 }),
    restarts: yield* Effect.replicateEffect(weighted({ running: 2, stopped: 1 }), 1 + (yield* below(2))),
    detached: yield* oneIn(2),
    pty: yield* oneIn(6),
  }
})

/** The pause gives a start that does not wait the time to show that. */
const startups = { ready: "sleep 0.02; echo ready", ended: "exit 3", timeout: "" }

const start = ({ tag, startup, pty }: RestartStory): Effect.Effect<Job, Error, TerminalManager | Scope.Scope> => {
  const script = `exec 2>/dev/null; echo "$$ $WORD"; ${startups[startup]}\nexec sleep 300`
  const options: StartOptions = {
    name: "server",
    owner: tag,
    pty,
    env: { WORD: `${tag} ${secret}` },
    secrets: [secret],
    ready: { text: "ready\n", timeout: startup === "timeout" ? 20 : undefined },
  }
  return TerminalManager.use((terminals) => terminals.start(["/bin/sh", "-c", script], options))
}

const outputOf = ({ tag, pty }: RestartStory, { pid }: Job): string =>
  `${pid} ${tag} ${secret}\nready\n`.replaceAll("\n", pty ? "\r\n" : "\n")

const failToStart = Effect.fnUntraced(function* (story: RestartStory, round: Round) {
  const error = yield* Effect.flip(start(story)).pipe(Effect.mapError(() => new Error("it passed for ready")))
  if (!(error instanceof WaitFailed)) return yield* Effect.fail(error)
  checkDisplay("its error", error)
  const { info } = error.waited
  if (error.reason === "ended") checkEnding(round, info, "exited 3")
  assert.equal(error.reason, story.startup, "why it was not ready")
  assert(!isAlive(info.pid ?? 0), "it runs on, though it never got ready")
  round.count(`ready: failed with ${error.reason}`)
})

const checkReady = Effect.fnUntraced(function* (story: RestartStory, round: Round, job: Job) {
  const info = yield* job.info
  checkEnding(round, info, "running")
  assert.equal(info.cursor, masked(outputOf(story, job)).length, "how much it had written when it was ready")
  assert.deepEqual([info.name, info.owner, info.detached], ["server", story.tag, story.detached], "its name and owners")
  round.count("ready: held")
})

const checkEnded = Effect.fnUntraced(function* (story: RestartStory, round: Round, job: Job, ending: string) {
  checkEnding(round, yield* job.info, ending)
  const result = yield* job.wait
  checkEnding(round, result, ending)
  checkBytes("stdout", result.stdout, outputOf(story, job))
  checkDisplay("its result", result)
  assert(!isAlive(job.pid), "it has ended, but its process lives")
})

export const playRestartStory: (story: RestartStory, round: Round) => Play = Effect.fnUntraced(
  function* (story, round) {
    if (story.startup !== "ready") return yield* failToStart(story, round)
    const terminals = yield* TerminalManager
    const owner = { owner: story.tag }
    const caller = yield* Scope.fork(yield* Effect.scope)
    let job = yield* Scope.provide(start(story), caller)
    if (story.detached) {
      yield* Effect.addFinalizer(() => Effect.ignore(terminals.stop(owner)))
      yield* job.detach
    }
    yield* checkReady(story, round, job)
    for (const state of story.restarts) {
      if (state === "stopped") yield* job.stop()
      const next = yield* terminals.restart("server", owner)
      yield* checkEnded(story, round, job, state === "stopped" ? "stopped requested" : "stopped restart")
      yield* checkReady(story, round, next)
      job = next
      round.count(`restart: of a ${state} job`)
    }
    // The newest job has the owner of the first, and so ends with the caller's scope unless the first was detached.
    yield* Scope.close(caller, Exit.void)
    if (story.detached) yield* job.stop()
    yield* checkEnded(story, round, job, story.detached ? "stopped requested" : "stopped interrupted")
  },
)
