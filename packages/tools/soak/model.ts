// The model: from a story alone, how its job must end and every byte that it must have written.
import assert from "node:assert/strict"
import type { Ending, Result } from "effect-custody"
import { errorLineOf, secret, type Step, type Story } from "./story.ts"

/** What is typed for a step, and what the script answers. */
export const exchangeOf = (step: Step): { readonly line: string; readonly answer: string } =>
  "write" in step
    ? { line: step.write, answer: `got ${step.write}` }
    : { line: "size", answer: `got ${step.resize.rows} ${step.resize.cols}` }

export interface Output {
  readonly stdout: string
  readonly stderr: string
}

/** All that the job writes, if it gets to say goodbye or if it does not. A terminal echoes, and has one stream. */
export const outputOf = (story: Story, quits: boolean): Output => {
  const echo = (line: string): ReadonlyArray<string> => (story.pty ? [line] : [])
  const lines = [
    ...(story.escapes === "" ? [] : [story.escapes]),
    ...Array.from({ length: story.lines }, (_, index) => `${index + 1}`),
    ...(story.secret ? [`using ${secret}`] : []),
    ...echo(errorLineOf(story)),
    `ready ${story.tag}`,
    ...story.steps.map(exchangeOf).flatMap(({ line, answer }) => [...echo(line), answer]),
    ...(quits ? [...(story.closing === "endInput" ? [] : echo("quit")), "bye"] : []),
  ]
  const end = story.pty ? "\r\n" : "\n"
  return { stdout: lines.join(end) + end, stderr: story.pty ? "" : `${errorLineOf(story)}\n` }
}

/** Data, as a display shows it. */
export const masked = (data: string): string => data.replaceAll(secret, "[REDACTED]")

/** An ending in a few words, without what the system may report in either of two ways. */
export const summaryOf = ({ status, exitCode, signal, stopReason, error }: Ending): string =>
  [status, exitCode, signal, stopReason, error?.reason].filter((part) => part !== undefined).join(" ")

/** In a stage before the last, 141 means a broken pipe, which is no failure. */
export const naturalEnding = ({ finale, piped }: Story): string =>
  finale === "SIGUSR1" ? "signaled SIGUSR1" : `exited ${piped && finale === 141 ? 0 : finale}`

/** One way in which a story may end. The output is at least `least`, and at most `most`. */
export interface Fate {
  readonly ending: string
  readonly least: Output
  readonly most: Output
  /** How many processes outlive the leader, where that is certain. */
  readonly leftovers?: number
}

const nothing: Output = { stdout: "", stderr: "" }

/** All that a job writes that is told to take memory. Only a terminal shows that line. */
const hoggingOf = (story: Story): Output => {
  const idle = outputOf(story, false)
  return { ...idle, stdout: idle.stdout + (story.pty ? "hog\r\n" : "") }
}

/** The fate of a job that is ended at an unknown point of its story. */
export const cutShort = (story: Story, ending: string): Fate => ({
  ending,
  least: nothing,
  most: story.closing === "hog" ? hoggingOf(story) : outputOf(story, true),
})

/** A pipe of input ends with its keeper, so the job may say goodbye at any step, just before it is killed. */
export const withoutKeeper = (story: Story, stdout: string): Story =>
  stdout.endsWith("bye\n")
    ? { ...story, closing: "endInput", steps: story.steps.filter((step) => stdout.includes(exchangeOf(step).answer)) }
    : story

/** The fates of a story that is played to its closing. Only a race has more than one. */
export const fatesOf = (story: Story): ReadonlyArray<Fate> => {
  const [idle, whole] = [outputOf(story, false), outputOf(story, true)]
  const leftovers = story.kin === "none" ? 0 : 1
  const stopped = (reason: string): Fate => ({ ending: `stopped ${reason}`, least: idle, most: idle, leftovers: 0 })
  const natural = { ending: naturalEnding(story), least: whole, most: whole }
  return {
    quit: [{ ...natural, leftovers }],
    endInput: [{ ...natural, leftovers }],
    stop: [stopped("requested")],
    timeout: [stopped("timeout")],
    abandon: [stopped("interrupted")],
    hog: [{ ...stopped("limit"), most: hoggingOf(story) }],
    signal: [{ ending: "signaled SIGKILL", least: idle, most: idle, leftovers }],
    race: [natural, { ending: "stopped requested", least: idle, most: whole }],
  }[story.closing]
}

/** Fails unless the text is a start of `most`, and no shorter than `least`. */
export const checkBytes = (what: string, text: string, least: string, most: string = least): void => {
  if (most.startsWith(text) && text.length >= least.length) return
  let at = 0
  while (at < text.length && text[at] === most[at]) at++
  const around = (whole: string): string => JSON.stringify(whole.slice(Math.max(0, at - 20), at + 40))
  assert.fail(`${what} differs at ${at}: it is ${around(text)}, and should be ${around(most)}`)
}

export const checkResult = (result: Result, fates: ReadonlyArray<Fate>): void => {
  const ending = summaryOf(result)
  const fate = fates.find((one) => one.ending === ending)
  assert(fate, `it ended as "${ending}", and should as "${fates.map((one) => one.ending).join('" or "')}"`)
  checkBytes("stdout", result.stdout, fate.least.stdout, fate.most.stdout)
  checkBytes("stderr", result.stderr, fate.least.stderr, fate.most.stderr)
  assert.equal(result.cursor, Buffer.byteLength(masked(result.stdout + result.stderr)), "the log's length")
  assert.deepEqual(result.survivors, [], "it has survivors")
  if (fate.leftovers !== undefined) assert.equal(result.leftovers.length, fate.leftovers, "the count of its leftovers")
}

/** A log has both streams. The one line of stderr may stand anywhere in it. */
export const checkLog = (what: string, log: string, { stdout, stderr }: Output): void => {
  assert(log.includes(masked(stderr)), `${what} lacks stderr`)
  checkBytes(what, log.replace(masked(stderr), ""), masked(stdout))
}
