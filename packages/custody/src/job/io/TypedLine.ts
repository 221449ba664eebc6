// The line that a person is typing, put together from the keys.
import { escapes } from "../../output/text/text.ts"

/** What a terminal sends that is no key: the brackets of a paste, the focus, the mouse, and the release of a key. */
const report = /^\x1b\[(?:20[01]~|[IO]|<[\d;]*[Mm]|M...|[\d:]*;\d+:3[\d;]*[u~A-Z])$/s
const keys = /\x1b\[M...|\x1b\[[0-?]*[@-~]|\x1bO.|./gsu

/** Nobody types a longer password, and a terminal in canonical mode would take none. */
const longest = 4096
/** Only this many of the newest prompts are taken for a place where a secret could have begun. */
const mostPrompts = 8

const movesUp = /\x1b\[[\d;]*[AFH]/

export class TypedLine {
  private characters: Array<string> = []
  /** How much had been typed each time that the program printed something new. */
  private prompts: Array<number> = []
  private lastPrinted = ""
  private readonly decoder = new TextDecoder()

  /** Takes what the program has printed since the last key. Stars, and a prompt that is drawn again, are nothing new. */
  printed(output: string): void {
    const words = output.replace(escapes, " ").match(/[\p{L}\p{N}]+/gu)
    if (words === null) return
    const isRedrawn =
      words.every((word) => this.lastPrinted.includes(word)) && (!output.includes("\n") || movesUp.test(output))
    if (!isRedrawn) this.prompts = [...this.prompts, this.characters.length].slice(-mostPrompts)
    this.lastPrinted = words.join(" ")
  }

  /** Any key that does not add to the end of the line or erase from it begins a new one. */
  typed(bytes: Uint8Array): void {
    for (const [key] of this.decoder.decode(bytes, { stream: true }).matchAll(keys)) {
      if (key === "\x7f" || key === "\b") this.keep(this.characters.length - 1)
      else if (key === "\x17") this.keep(Array.from(this.text.replace(/\S*\s*$/, "")).length)
      else if (key >= " " || key === "\t") this.characters.push(key)
      else if (!report.test(key)) this.clear()
      if (this.characters.length > longest) this.clear()
    }
  }

  clear(): void {
    this.characters = []
    this.prompts = []
  }

  get text(): string {
    return this.characters.join("")
  }

  /**
   * What the program may take for the line, longest first: all of it, and what has followed each prompt. An earlier
   * question can have been answered by one key, without Enter.
   */
  get readings(): ReadonlyArray<string> {
    return [...new Set([0, ...this.prompts])].map((from) => this.characters.slice(from).join(""))
  }

  private keep(length: number): void {
    this.characters.length = Math.max(0, length)
    this.prompts = this.prompts.map((at) => Math.min(at, this.characters.length))
  }
}
