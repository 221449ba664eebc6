// A command that leaves one process behind, and has no `leftovers` option. The default must tell what kind it is.
import assert from "node:assert/strict"
import { Effect } from "effect"
import { type CommandOptions, type LeftoverAction, type Result, Shell, TerminalManager } from "effect-custody"
import { checkDisplay, type Reading, readThrough } from "./channels.ts"
import { checkEnding, isKeeperLost, KeeperLost, type Play, type Round } from "./judge.ts"
import { isAlive, kill } from "./machine.ts"
import { checkBytes } from "./model.ts"
import { type Channel, oneIn, secret, weighted } from "./story.ts"

export interface LeftoverStory {
  readonly tag: string
  readonly kin: "reader" | "daemon" | "shared daemon" | "holder" | "idler"
  /** `stop` starts the command, and stops it while its leader still runs. */
  readonly channel: Channel | "stop"
  readonly pty: boolean
}

export const drawLeftoverStory = Effect.fnUntraced(function* (
  tag: string,
  mayRelease: boolean,
): Effect.fn.Return<LeftoverStory> {
  const kin = yield* weighted({ reader: 1, daemon: 1, "shared daemon": mayRelease ? 1 : 0, holder: 1, idler: 1 })
  const channel = yield* weighted({ run: 1, exec: 1, string: 1, lines: 1, stream: 1, stop: kin === "reader" ? 0 : 1 })
  return { tag, kin, channel, pty: yield* oneIn(8) }
})

/** Prints its pid, and lets go of its stdout. */
const sleeper = "sh -c 'echo $$; exec sleep 300 >/dev/null'"

/** It has the name of a shared daemon, and lives as long as the child whose pid it prints. */
const agent = `bash -c 'exec -a gpg-agent bash -c "$0"' 'sleep 300 >/dev/null & echo $!; exec >&-; wait'`

/** A reader's command begins the secret, and the reader finishes it. */
const [secretStart, secretEnd] = [secret.slice(0, 6), secret.slice(6)]

/**
 * Each runs inside a `$(…)`, which ends only when the process has let go of that pipe. So it has its final session and
 * descriptors before the leader exits, however busy the machine is. Descriptor 3 is the job's output.
 */
const kinScripts: Readonly<Record<LeftoverStory["kin"], string>> = {
  reader: `echo ${secretEnd} > >(echo $BASHPID; exec >&3; sleep 0.2; cat)`,
  daemon: `exec 3>&-; setsid ${sleeper} &`,
  "shared daemon": `exec 3>&-; setsid ${agent} &`,
  holder: `${sleeper} &`,
  idler: `exec 3>&-; ${sleeper} &`,
}

const scriptOf = ({ tag, kin, channel }: LeftoverStory): string => `
trap '' HUP
exec 3>&1 2>/dev/null </dev/null
printf '%s ' ${tag} ${kin === "reader" ? `; printf ${secretStart}` : ""}
pid=$(${kinScripts[kin]})
${kin === "reader" ? "" : `echo ${secret} $pid`}
${channel === "stop" ? "exec sleep 300" : ""}`

export const leavesDaemon: string = scriptOf({ tag: "last", kin: "daemon", channel: "run", pty: false })

const optionsOf = ({ tag, pty }: LeftoverStory): CommandOptions => ({ owner: tag, pty, secrets: [secret] })

/** What the result must say of each process. A stop names only those that it spares. */
const actionsOf = ({ kin, channel }: LeftoverStory): ReadonlyArray<LeftoverAction> => {
  if (kin === "shared daemon") return ["release", "release"]
  if (kin === "reader" || channel === "stop") return []
  return [kin === "daemon" ? "adopt" : "stop"]
}

const startAndStop = Effect.fnUntraced(function* (story: LeftoverStory) {
  const job = yield* (yield* Shell).start(scriptOf(story), optionsOf(story))
  yield* job.waitFor({ text: /\d\n/ })
  const result = yield* job.stop()
  checkDisplay("its result", result)
  return { stdout: result.stdout, result }
})

/** An adopted daemon has outlived its command's scope, as a job that a stop ends. */
const stopAdopted = Effect.fnUntraced(function* ({ tag }: LeftoverStory, round: Round, pid: number) {
  const terminals = yield* TerminalManager
  const adopted = (yield* terminals.list({ owner: tag })).find(({ kind }) => kind === "leftovers")
  assert(adopted, "no job has adopted the daemon")
  const wasAlive = isAlive(pid)
  checkEnding(round, yield* terminals.stop(adopted.id), "stopped requested")
  assert(wasAlive, "the adopted daemon died")
  assert.equal(adopted.pid, pid, "the adopted job's pid")
})

const isCutOff = ({ kin, channel }: LeftoverStory): boolean => kin === "holder" && channel !== "stop"

const checkReport = (story: LeftoverStory, { leftovers, cutOff = [] }: Result, pid: number): void => {
  const actions = leftovers.map(({ action }) => action)
  assert.deepEqual(actions, actionsOf(story), "what became of its leftovers")
  assert(actions.length === 0 || leftovers.some((one) => one.pid === pid), "its leftover is not named")
  assert.deepEqual(cutOff, isCutOff(story) ? ["stdout"] : [], "the streams that were cut off")
}

export const playLeftoverStory: (story: LeftoverStory, round: Round) => Play = Effect.fnUntraced(
  function* (story, round) {
    const { tag, kin, channel, pty } = story
    const { stdout, result, failure }: Reading = yield* channel === "stop"
      ? startAndStop(story)
      : readThrough(yield* Shell, channel, scriptOf(story), optionsOf(story))
    if (result !== undefined) checkEnding(round, result, channel === "stop" ? "stopped requested" : "exited 0")
    if (failure !== undefined && isKeeperLost(round, failure)) throw new KeeperLost()

    const pid = Number(/ (\d+)\r?\n$/.exec(stdout)?.[1])
    checkBytes("stdout", stdout, `${tag} ${secret}${kin === "reader" ? "" : ` ${pid}`}${pty ? "\r\n" : "\n"}`)
    assert.equal(failure?.reason, isCutOff(story) && channel !== "run" ? "CutOff" : undefined, "why it failed")
    // A leftover dies with its keeper, which a command with whole output need not report.
    if (round.fault === "killed keeper") return yield* Effect.asVoid((yield* TerminalManager).stop({ owner: tag }))

    if (result !== undefined) checkReport(story, result, pid)
    const [action] = actionsOf(story)
    if (action === "adopt") yield* stopAdopted(story, round, pid)
    if (action === "release") assert(isAlive(pid) && kill(pid), "the shared daemon died")
    else assert(!isAlive(pid), "its leftover lives on")
    round.count(channel === "stop" ? `leftover: ${kin} at a stop` : `leftover: ${kin}`)
    round.count(`secret: in the data of ${channel === "run" || channel === "stop" ? "a result" : channel}`)
  },
)
