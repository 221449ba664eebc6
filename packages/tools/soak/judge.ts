// Holds an ended job against the model, allowing only what the manual says of the round's fault.
import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { Effect, type Scope, Struct } from "effect"
import { type Capture, type JobInfo, type Result, type Services, TerminalManager } from "effect-custody"
import { checkDisplay, type Reading } from "./channels.ts"
import type { Fault } from "./faults.ts"
import { isAlive, kill } from "./machine.ts"
import {
  checkBytes,
  checkLog,
  checkResult,
  cutShort,
  type Fate,
  masked,
  naturalEnding,
  outputOf,
  summaryOf,
  withoutKeeper,
} from "./model.ts"
import { secret, type Story } from "./story.ts"

export interface Round {
  readonly fault: Fault
  readonly count: (what: string, times?: number) => void
}

export type Play<A = void> = Effect.Effect<A, Error, Services | Scope.Scope>

/** The diagnostics that each fault may cause. Any other is a violation. */
const excusedDiagnostics: Partial<Record<Fault, RegExp>> = {
  "failed signals": /^Could not send/,
  "full disk": /^The log cannot be written/,
  "no descriptors": /^(?:The log|The watchdog|Cannot keep).*EMFILE/,
  "killed helper or watchdog": /^The watchdog/,
  "killed keeper": /^Supervision was lost/,
}

/** A layer's first jobs can be interrupted before it has made the log folder. */
const tooEarly = /its folder was not ready in time/

/** The soak's grace is so short that even a job which obeys SIGTERM can outlast it. */
const killed = /outlasted its grace/

const isExcused = ({ fault }: Round, diagnostic: string): boolean =>
  excusedDiagnostics[fault]?.test(diagnostic) === true || killed.test(diagnostic)

const lostEnding = "failed SupervisionLost"

const isLost = ({ fault }: Round, ending: string, diagnostics: ReadonlyArray<string>): boolean =>
  fault === "killed keeper" && (ending === lostEnding || diagnostics.length > 0)

const mayLackOutput = (result: Result): boolean => summaryOf(result) === lostEnding || result.cutOff !== undefined

/** A story whose job is lost with its link ends with this. */
export class LinkLost extends Error {}

/** Likewise, for a job that has lost its keeper. */
export class KeeperLost extends Error {}

const unlessLinkLost = (ending: string): void => {
  if (ending === "failed LinkLost") throw new LinkLost()
}

const countEnding = (round: Round, ending: string, output: string): void => {
  round.count(`ending: ${ending.replace(/ \d+$/, "")}`)
  round.count("bytes compared", Buffer.byteLength(output))
}

/** Ends what the job's policy has kept alive. */
const settle = Effect.fnUntraced(function* (round: Round, { pid, action, jobId }: Result["leftovers"][number]) {
  round.count(`did: ${action} a leftover`)
  if (action === "release") {
    assert(round.fault === "killed keeper" || isAlive(pid), "a released process died")
    kill(pid)
  } else if (jobId !== undefined) {
    const adopted = yield* TerminalManager.use((terminals) => terminals.stop(jobId))
    unlessLinkLost(summaryOf(adopted))
    if (round.fault !== "killed keeper")
      assert.equal(summaryOf(adopted), "stopped requested", "the adopted job's ending")
  }
})

/** `followed` is what a reader of `job.output` got. */
export const judge = Effect.fnUntraced(function* (
  story: Story,
  round: Round,
  result: Result,
  fates: ReadonlyArray<Fate>,
  followed?: string,
): Effect.fn.Return<void, Error, TerminalManager> {
  const { fault } = round
  const { diagnostics, logPath } = result
  const ending = summaryOf(result)
  unlessLinkLost(ending)
  for (const leftover of result.leftovers) yield* settle(round, leftover)
  const told = ending === lostEnding ? withoutKeeper(story, result.stdout) : story
  const endings = [lostEnding, ...fates.map((fate) => fate.ending)]
  // The leftovers of a job that has lost its keeper are unknown. Its output is whole unless the result says otherwise.
  const afterLoss = (): ReadonlyArray<Fate> =>
    mayLackOutput(result)
      ? endings.map((one) => cutShort(told, one))
      : fates.map((fate) => Struct.omit(fate, ["leftovers"]))
  checkResult(result, isLost(round, ending, diagnostics) ? afterLoss() : fates)
  for (const { action } of story.closing === "race" ? [] : result.leftovers) assert.equal(action, story.leftovers)
  for (const diagnostic of diagnostics) {
    assert(
      isExcused(round, diagnostic) ||
        (story.opening === "cut" && tooEarly.test(diagnostic)) ||
        (story.closing === "hog" && diagnostic.includes("maxMemory")),
      diagnostic,
    )
  }
  if (story.secret) checkDisplay("its result", result)
  if (result.stdout.includes(secret)) round.count("secret: in the data of a result")
  if (diagnostics.some((one) => excusedDiagnostics[fault]?.test(one))) round.count(`felt: a diagnostic with ${fault}`)

  // The log of an ended job is opened anew for each read. Where that fails, the reader is told of the gap.
  const readable = fault !== "deleted log folder" && fault !== "no descriptors"
  if (followed !== undefined && (readable || !followed.includes("bytes omitted"))) checkLog("output", followed, result)
  if (readable && diagnostics.length === 0 && result.cursor > 0) {
    checkLog("the log's file", readFileSync(logPath ?? assert.fail("it has no log"), "utf8"), result)
  }
  countEnding(round, ending, result.stdout + result.stderr)
})

/** Whether the failure says that a killed keeper has cut the output short. */
export const isKeeperLost = ({ fault }: Round, failure: NonNullable<Reading["failure"]>): boolean =>
  fault === "killed keeper" && (failure._tag === "OutputLost" || mayLackOutput(failure.result))

/** Data is exact, or comes with a failure. */
export const checkReading = (story: Story, round: Round, { stdout: text, result, failure }: Reading): void => {
  const ending = result === undefined ? "exited 0" : summaryOf(result)
  const { stdout } = outputOf(ending === lostEnding ? withoutKeeper(story, text) : story, true)
  unlessLinkLost(ending)
  if (failure !== undefined && isKeeperLost(round, failure)) checkBytes("the data", text, "", stdout)
  else {
    assert.equal(failure === undefined, ending === "exited 0", "it fails if its command does, and only then")
    assert.equal(ending, naturalEnding(story))
    checkBytes("the data", text, stdout)
  }
  countEnding(round, ending, text)
}

/** For the stories that go no further once one of their jobs is lost. */
export const checkEnding = (round: Round, info: JobInfo, expected: string): void => {
  const ending = summaryOf(info)
  unlessLinkLost(ending)
  if (isLost(round, ending, info.diagnostics)) throw new KeeperLost()
  assert.equal(ending, expected, `it is "${ending}", and should be "${expected}"`)
  for (const diagnostic of info.diagnostics) assert(isExcused(round, diagnostic), diagnostic)
}

export const checkCapture = (story: Story, round: Round, capture: Capture): void => {
  const ending = summaryOf(capture)
  const output = capture.frames.map((frame) => (frame.type === "output" ? frame.data : "")).join("")
  const stdout = masked(outputOf(story, true).stdout)
  unlessLinkLost(ending)
  if (isLost(round, ending, capture.warnings)) checkBytes("the frames", output, "", stdout)
  else {
    assert.equal(ending, naturalEnding(story), capture.warnings.join(" "))
    checkBytes("the frames", output, stdout)
    assert.match(capture.screen.text, story.escapes === "" ? /bye\s*$/ : /bye/)
  }
  countEnding(round, ending, output)
}
