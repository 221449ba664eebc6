// Some commands in one session. Each prints the state that it finds, and then changes every part of it.
import assert from "node:assert/strict"
import { Deferred, Effect, Fiber, Random } from "effect"
import { type CommandOptions, type OutputChunk, type Session, Shell } from "effect-custody"
import { readThrough } from "./channels.ts"
import { checkEnding, type Play, type Round } from "./judge.ts"
import { type Channel, below, oneIn, secret, weighted } from "./story.ts"

interface Change {
  /** It goes into a variable, the environment, a function and the end of an array. */
  readonly word: string
  readonly folder: string
  readonly umask: string
  readonly exitCode: number
}

interface SessionCommand extends Change {
  readonly channel: Channel
  /** `interrupted` and `timeout` come after the changes, and `race` is an interruption at any point. */
  readonly closing: "exit" | "interrupted" | "timeout" | "race"
  /** Milliseconds before a `timeout` or a `race`. */
  readonly delay: number
}

export interface SessionStory {
  readonly tag: string
  readonly commands: ReadonlyArray<SessionCommand>
}

const drawCommand = Effect.fnUntraced(function* (
  word: string,
  closing: SessionCommand["closing"],
): Effect.fn.Return<SessionCommand> {
  return {
    word: (yield* oneIn(4)) ? `${word} ${secret}` : word,
    folder: yield* Effect.orDie(Random.choice(["/", "/dev", "/proc", "/usr"])),
    umask: `00${yield* below(8)}${yield* below(8)}`,
    exitCode: (yield* oneIn(3)) ? yield* below(100) : 0,
    channel: yield* weighted({ run: 1, exec: 1, string: 1, lines: 1, stream: 1 }),
    closing,
    delay: 1 + (yield* below(2 ** (3 + (yield* below(5))))),
  }
})

/** The last command shows what the others have left. */
export const drawSessionStory = Effect.fnUntraced(function* (tag: string): Effect.fn.Return<SessionStory> {
  const drawClosing = weighted({ exit: 1, interrupted: 1, timeout: 1, race: 1 })
  const between = yield* Effect.replicateEffect(drawClosing, 1 + (yield* below(2)))
  const closings = ["exit", ...between, "exit"] as const
  const commands = yield* Effect.forEach(closings, (closing, index) => drawCommand(`${tag} é'$x ${index}`, closing))
  return { tag, commands }
})

const scriptOf = ({ word, folder, umask, exitCode, closing }: SessionCommand): string => {
  const quoted = `'${word.replaceAll("'", "'\\''")}'`
  return `status=$?
if [ -n "\${word-}" ]; then echo "$status|$PWD|$word|\${EXPORTED@a}$EXPORTED|\${words[*]}"; umask; say; else echo new; fi
cd ${folder}; umask ${umask}; word=${quoted}; export EXPORTED=$word; words+=("$word"); say() { echo ${quoted}; }
${closing === "exit" || closing === "race" ? `exit ${exitCode}` : "echo changed; sleep 300"}`
}

/** The model of a session is the list of the changes that have taken effect. */
type History = ReadonlyArray<Change>

const outputAfter = (history: History): string => {
  const last = history.at(-1)
  if (last === undefined) return "new\n"
  const { word, folder, umask, exitCode } = last
  return `${exitCode}|${folder}|${word}|x${word}|${history.map((one) => one.word).join(" ")}\n${umask}\n${word}\n`
}

/** Only the command that brings the secret is told of it. The session must mask it in those that follow. */
const optionsOf = ({ word }: Change): CommandOptions => ({ secrets: word.includes(secret) ? [secret] : [] })

const interrupt = Effect.fnUntraced(function* (session: Session, command: SessionCommand, round: Round) {
  const changed = yield* Deferred.make<void>()
  const onOutput = ({ data }: OutputChunk): void => {
    if (Buffer.from(data).includes("changed")) Deferred.doneUnsafe(changed, Effect.void)
  }
  const fiber = yield* Effect.forkChild(session.run(scriptOf(command), { ...optionsOf(command), onOutput }))
  const due = command.closing === "race" ? Effect.sleep(command.delay) : Deferred.await(changed)
  const ended = Effect.map(Fiber.join(fiber), (result) => checkEnding(round, result, `exited ${command.exitCode}`))
  yield* Effect.raceFirst(due, ended)
  yield* Fiber.interrupt(fiber)
})

/** Plays a command. A race takes effect wholly or not at all, so it leaves two possible histories until the next output. */
const advance = Effect.fnUntraced(function* (
  session: Session,
  command: SessionCommand,
  possible: ReadonlyArray<History>,
  round: Round,
): Effect.fn.Return<ReadonlyArray<History>, Error> {
  const { closing, channel, delay, exitCode } = command
  if (closing === "timeout") {
    const result = yield* session.run(scriptOf(command), { ...optionsOf(command), timeout: delay })
    checkEnding(round, result, "stopped timeout")
    return possible
  }
  if (closing !== "exit") {
    yield* interrupt(session, command, round)
    return closing === "race" ? possible.flatMap((history) => [history, [...history, command]]) : possible
  }
  const { stdout, result } = yield* readThrough(session, channel, scriptOf(command), optionsOf(command))
  if (result === undefined) assert.equal(exitCode, 0, "a command that failed passed for a success")
  else checkEnding(round, result, `exited ${exitCode}`)
  const history = possible.find((one) => outputAfter(one) === stdout)
  assert(
    history,
    `the session has ${JSON.stringify(stdout)}, and not one of ${JSON.stringify(possible.map(outputAfter))}`,
  )
  if (stdout.includes(secret)) round.count("secret: in the state of a session")
  return [[...history, command]]
})

export const playSessionStory: (story: SessionStory, round: Round) => Play = Effect.fnUntraced(function* (
  { tag, commands },
  round,
) {
  const session = yield* (yield* Shell).session({ owner: tag })
  let possible: ReadonlyArray<History> = [[]]
  for (const command of commands) possible = yield* advance(session, command, possible, round)
  for (const { closing } of commands.slice(0, -1)) round.count(`session: state after ${closing}`)
})
