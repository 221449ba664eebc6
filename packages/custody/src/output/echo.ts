// The option `echo`: a job's lines on the host's own stdout and stderr.
import { Effect } from "../effect.ts"
import { errnoOf } from "../model/errno.ts"
import type { Line, StreamName } from "../model/reading.ts"
import type { Secrets } from "./redact/Secrets.ts"
import { Renderer } from "./text/Renderer.ts"
import { colours, escapes, isPlain, lastOfEach, withoutEscapes } from "./text/text.ts"

const isColourCode = (escape: string): boolean => /^\x1b\[[0-9;:]*m$/.test(escape)
const controls = /[\x00-\x08\x0a-\x1a\x1c-\x1f\x7f-\x9f]/g
/** Moves the cursor home, or clears the screen. */
const startsPage = /\x1b(?:c|\[(?:1;1)?H|\[[02]?J)/
const reset = "\x1b[0m"

/** A colour that a line has left on is set again on the next, by at most this much of the codes since the last reset. */
const mostCarried = 16

/** Turns the lines of one stream into lines that can stand between those of other jobs. */
class Cleaner {
  private carried: ReadonlyArray<string> = []
  /** The same as one text, and the codes of the line that last changed it. */
  private opening = ""
  private lastCodes: ReadonlyArray<string> = []
  /** A program on a terminal may push the screen up with blank lines before it clears it. So those wait for what follows. */
  private blanks = 0
  private readonly prefix: string
  private readonly secrets: Secrets
  private readonly onTerminal: boolean
  private readonly hasColours: boolean

  constructor(prefix: string, secrets: Secrets, onTerminal: boolean, hasColours: boolean) {
    this.prefix = prefix
    this.secrets = secrets
    this.onTerminal = onTerminal
    this.hasColours = hasColours
  }

  /** Gives what to print for the line, with its prefix and its newline. */
  clean(raw: string): string {
    const isSimple = this.carried.length === 0 && isPlain(raw)
    const text = isSimple ? raw : this.withColoursOnly(raw)
    if (!isSimple && startsPage.test(raw)) this.blanks = 0
    // A line that only moved the cursor is no line at all.
    if (text === "" && !isPlain(raw.replace(colours, ""))) return ""
    if (text === "" && this.onTerminal) return (this.blanks++, "")
    const before = this.blanks === 0 ? "" : `${this.prefix}\n`.repeat(this.blanks)
    this.blanks = 0
    return `${before}${this.prefix}${text}\n`
  }

  private withColoursOnly(raw: string): string {
    const { opening } = this
    this.carry(raw.match(colours) ?? [])
    const uncoloured = raw.replace(colours, "")
    const isOnlyColoured = isPlain(uncoloured)
    const shown = isOnlyColoured ? uncoloured : this.rendered(raw)
    if (!this.hasColours || shown === "" || !(isOnlyColoured || shown === withoutEscapes(raw).trimEnd())) return shown
    const coloured = isOnlyColoured
      ? raw
      : raw.replace(escapes, (escape) => (isColourCode(escape) ? escape : "")).replace(controls, "")
    return opening + coloured + (this.carried.length > 0 ? reset : "")
  }

  private carry(codes: ReadonlyArray<string>): void {
    // Most lines of a flood have the codes of the line before, which change nothing a second time.
    if (codes.every((code, index) => code === this.lastCodes[index]) && codes.length === this.lastCodes.length) return
    this.lastCodes = codes
    const all = [...this.carried, ...codes]
    const lasting = all.slice(
      Math.max(
        0,
        all.findLastIndex((code) => /^\x1b\[0*[;m]/.test(code)),
      ),
    )
    this.carried = lastOfEach(lasting.slice(/^\x1b\[0*m/.test(lasting[0] ?? "") ? 1 : 0)).slice(-mostCarried)
    this.opening = this.carried.join("")
  }

  /** What a line that redraws itself shows in the end. Its moves can put a secret together. */
  private rendered(raw: string): string {
    const renderer = new Renderer(undefined, false)
    renderer.write(raw)
    return this.secrets.redactAgain(
      renderer.text.trim() === "" ? "" : renderer.text.replace(/^\n+/, "").replaceAll("\n", " ").trimEnd(),
    )
  }
}

const ignore = (): void => {}

/** Like the console, this goes on in silence once the reader has gone. */
const print = (name: StreamName, text: string): Effect.Effect<void, Error> =>
  Effect.callback((resume) => {
    const stream = process[name]
    stream.write(text, (error) => {
      // The stream emits the error next, which would end the host. Another listener may be a pipe's, which throws it again.
      if (error && !stream.listeners("error").includes(ignore)) stream.once("error", ignore)
      resume(error && !["EPIPE", "ERR_STREAM_DESTROYED"].includes(errnoOf(error)) ? Effect.fail(error) : Effect.void)
    })
  })

/** A job on pipes colours its output only if it was told to. On a terminal it cannot know where the lines go. */
const showsColours = (name: StreamName, onTerminal: boolean): boolean =>
  !onTerminal ||
  (process[name].isTTY ? process[name].hasColors() : !/^(?:0|false)$/.test(process.env.FORCE_COLOR ?? "0"))

/** Gives what prints a batch of one stream's lines, in one write. */
export const echoing = (
  label: string | undefined,
  secrets: Secrets,
  onTerminal: boolean,
): ((lines: ReadonlyArray<Line>) => Effect.Effect<void, Error>) => {
  const prefix = label === undefined ? "" : `${secrets.redact(withoutEscapes(label)).replaceAll("\n", " ")} | `
  const cleaners: { [Name in StreamName]?: Cleaner } = {}
  return (lines) => {
    const texts = { stdout: "", stderr: "" }
    for (const { stream, text } of lines) {
      texts[stream] += (cleaners[stream] ??= new Cleaner(
        prefix,
        secrets,
        onTerminal,
        showsColours(stream, onTerminal),
      )).clean(text)
    }
    const names = (["stdout", "stderr"] as const).filter((name) => texts[name] !== "")
    return Effect.forEach(names, (name) => print(name, texts[name]), { discard: true })
  }
}
