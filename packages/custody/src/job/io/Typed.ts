// What has just been typed into a terminal, so that `expect` can tell its echo from the program's answer. A program in
// raw mode writes the echo itself, so only the text can tell.
import { Effect } from "../../effect.ts"
import type { Terminal } from "../../engine/Engine.ts"
import type { Log } from "../../output/log/Log.ts"
import type { TextMatch } from "../../output/log/Scanner.ts"
import { unstyled } from "../../output/redact/unstyled.ts"
import { withoutEscapes } from "../../output/text/text.ts"
import { withoutBlanks } from "../wait/asking.ts"
import type { Output } from "./Output.ts"

/** Text that was typed without another key between, and the end of the log at that time. */
interface Run {
  text: string
  readonly cursor: number
}

/** An echo is looked for within this many bytes of output, and for this many bytes at the end of an input. */
const reach = 256 * 1024
const mostRuns = 1000

const otherKeys = /\x1b\[[0-?]*[@-~]|\x1bO?.|[\0-\x08\n-\x1f\x7f]/s

/** A line editor turns on bracketed paste as it prompts. It then shows again what was typed before it was listening. */
const editorsPrompt = "\x1b[?2004h"

/**
 * Gives all that was written on each row, down to the cursor's. A line editor moves up to draw its input again, as bash
 * does when Enter follows a paste, and that is still one echo.
 */
const rowsOf = (output: string): Array<string> => {
  const rows: Array<string> = []
  let row = 0
  for (const part of output.split(/(\n|\x1b\[\d{0,3}[ABEF])/)) {
    const [, count, direction] = /^\x1b\[(\d*)([ABEF])$/.exec(part) ?? []
    if (part === "\n") row++
    else if (direction === undefined) rows[row] = (rows[row] ?? "") + part
    else row = Math.min(rows.length, Math.max(0, row + (Number(count) || 1) * (/[AF]/.test(direction) ? -1 : 1)))
  }
  return rows.slice(0, row + 1)
}

/** If the line ends as the text does at one of the places where that holds the match, gives what comes before the text. */
const beforeText = (line: string, text: string, match: string): string | undefined => {
  for (let at = text.indexOf(match); at >= 0; at = text.indexOf(match, at + 1)) {
    if (line.endsWith(text.slice(0, at + match.length))) return line.slice(0, -(at + match.length))
  }
  return undefined
}

/** The end of a prompt such as that of Python, Node or pdb, which turn on no bracketed paste. */
const plainPrompt = /(?:>|\.\.\.|\(Pdb\))$/

export class Typed {
  /** How many inputs the job has been sent, on pipes too. */
  inputs = 0
  private runs: Array<Run> = []
  private isAnswered = false
  private isAwaited = true
  /** Whether the next text adds to the last run. */
  private isOpen = false
  /** Whether the kernel hides the line that is being typed, as it does a password. */
  private isHidden = false
  /** The unfinished line of the output when the mode was last asked for. */
  private prompt: string | undefined

  /**
   * Asks for the terminal's mode at the first input, at the first after each wait, and while lines are hidden. Where that
   * starts a process, a prompt that is the same as the last is taken to echo as that did.
   */
  checkMode(terminal: Terminal, output: Pick<Output, "log">): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      if (!this.isAwaited && !this.isHidden) return
      const before = this.prompt
      if (terminal.isCostlyToAsk === true) this.prompt = output.log.newest(0, 256).split("\n").at(-1)
      if (before !== undefined && before === this.prompt && !this.isHidden) return
      this.isHidden = !(yield* terminal.echoes) && (yield* terminal.canonical)
    })
  }

  add(data: string | Uint8Array, cursor: number): void {
    if (this.isAnswered) this.runs = this.isOpen ? this.runs.slice(-1) : []
    this.isAnswered = this.isAwaited = false
    if (this.isHidden) return
    const keys = typeof data === "string" ? data.slice(-reach) : Buffer.from(data.subarray(-reach)).toString()
    for (const [index, text] of keys.split(otherKeys).slice(-mostRuns).map(withoutBlanks).entries()) {
      const last = index === 0 && this.isOpen ? this.runs.at(-1) : undefined
      if (last !== undefined && last.text.length < reach) last.text += text
      else if (text !== "") this.runs.push({ text, cursor })
      this.isOpen = text !== ""
    }
    this.runs = this.runs.filter((run) => cursor - run.cursor < reach).slice(-mostRuns)
  }

  /** The program may have changed the terminal's mode by now. */
  noteWait(): void {
    this.isAwaited = true
  }

  /** The next input begins a new exchange. */
  noteAnswer(): void {
    this.isAnswered = true
  }

  /** The echo of a run is on the first line that shows it. */
  isEcho(log: Log, { match, matchCursor }: TextMatch): boolean {
    const wanted = withoutBlanks(match)
    const runs = this.runs.filter(
      ({ text, cursor }) => cursor < matchCursor && matchCursor - cursor < reach && text.includes(wanted),
    )
    if (wanted === "" || runs[0] === undefined) return false
    const { bytes } = log.slice(runs[0].cursor, matchCursor - runs[0].cursor)
    const raw = rowsOf((unstyled(bytes)?.bytes ?? bytes).toString().trimEnd())
    const lines = raw.map((line) => withoutBlanks(withoutEscapes(line)))
    const last = lines.pop() ?? ""
    const isRepeated = raw.at(-1)?.includes(editorsPrompt) === true
    for (const { text } of runs) {
      const shownAt = isRepeated ? -1 : lines.findIndex((line) => line.includes(text))
      const before = beforeText(last, text, wanted)
      // The terminal has shown a line that was typed ahead, and now a REPL shows it after its prompt.
      const isAgain = lines[shownAt] === text && !text.startsWith(wanted) && plainPrompt.test(before ?? "")
      if (before !== undefined && (shownAt < 0 || isAgain)) return true
      lines.splice(0, shownAt + 1)
    }
    return false
  }
}
