// Passes on only what draws a job's screen or sets up its keys, and knows how to undo that.
//
// A query must not reach the person's terminal, because the job's own emulator has answered it. No list of queries
// could be complete, so this lists what may pass. That also bounds what has to be undone.
import { StringDecoder } from "node:string_decoder"
import { blankTerminal } from "../../output/screen/snapshot.ts"

/** The modes of cursor keys, wrapping, the cursor, the mouse, the focus, pasting and synchronised drawing. */
const modes = [1, 6, 7, 9, 25, 45, 66, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 1048, 2004, 2026]
const alternateScreens = [47, 1047, 1049]
const knownModes = new Set([...modes, ...alternateScreens])

const allowed = [
  // Moving, erasing, scrolling and colours. `3J` would erase the terminal's own scrollback.
  /^\[(?!0*3J)[\d;:]*[@A-MPSTXZ`abdefgmrsu]$/,
  /^\[\??[012]?[JK]$/,
  // Insert and newline mode, the cursor's shape, a soft reset, and the keyboard protocols of xterm and kitty.
  /^\[(?:(?:4|20|4;20)[hl]|\d* q|!p|>4(?:;\d*)?m|>4n|[<=>][\d;]*u)$/,
  // Saving the cursor, indexing, tab stops, the keypad and character sets.
  /^(?:[78DEHM=>no]|#8|[()*+][0AB])$/,
  // The title, and links.
  /^\][0128];[^\0-\x1f\x80-\x9f]*(?:\x07|\x1b\\)$/,
]

/** An escape sequence, which may be unfinished, or a control that draws nothing. */
const special =
  /\x1b(?:\[[ -?]*[@-~]?|\][^\x07\x18\x1a\x1b]*(?:\x07|\x1b\\|\x1b$)?|[PX^_k][^\x18\x1a\x1b]*(?:\x1b\\|\x1b$)?|[ -/]*[0-~]?)|[\0-\x06\x10-\x1a\x1c-\x1f\x7f-\x9f]/g
const finished = /^\x1b(?:\[.*[@-~]|[\]PX^_k].*\x1b\\|\].*\x07|[ -/]+[0-~]|[^[\]PX^_k -/])$/s
const longestSequence = 4096

export class Drawing {
  private readonly decoder = new StringDecoder()
  /** The start of a sequence whose rest is still to come. */
  private held = ""
  private readonly modesOn = new Set<number>()
  private hasSetTabs = false

  filter(bytes: Uint8Array): string {
    const text = this.held + this.decoder.write(bytes)
    this.held = ""
    return text.replace(special, (sequence, at: number) => {
      if (sequence[0] !== "\x1b") return ""
      if (at + sequence.length < text.length || finished.test(sequence)) return this.pass(sequence.slice(1))
      // Nothing so long passes, so it is enough to know which kind of sequence has to end.
      this.held = sequence.length > longestSequence ? `${sequence.slice(0, 2)}/${sequence.slice(-1)}` : sequence
      return ""
    })
  }

  /** Leaves the terminal in its usual modes, with the cursor on a new line of the normal screen. */
  restore(cols: number): string {
    const tabs = Array.from({ length: Math.ceil(cols / 8) }, (_, stop) => `\x1b[${8 * stop + 1}G\x1bH`)
    const switchedOff = modes.filter((mode) => ![6, 7, 25, 1048].includes(mode))
    return [
      `\x1b[<99u${this.leaveAlternateScreen()}\x1b[<99u\x1b[>4m`,
      `\x1b[?${switchedOff.join(";")}l\x1b[?7;25h\x1b[4;20l\x1b>\x1b[0 q\x1b]8;;\x1b\\`,
      // Resetting the margins or origin mode moves the cursor.
      this.modesOn.has(6) ? "\x1b[?6l\x1b[r\x1b[999H" : "\x1b7\x1b[r\x1b8",
      `\x1b[0m\x1b(B\x1b)B\x0f${this.hasSetTabs ? `\x1b[3g${tabs.join("")}` : ""}\r\n\x1b[J`,
    ].join("")
  }

  /** `body` is a sequence without its ESC. */
  private pass(body: string): string {
    if (body === "c") return this.filter(Buffer.from(blankTerminal))
    const [, list, action] = /^\[\?([\d;]+)([hl])$/.exec(body) ?? []
    if (list !== undefined) return this.setModes(list.split(";").map(Number), action === "h")
    if (body === "H" || /^\[\d*g$/.test(body)) this.hasSetTabs = true
    return body.length <= longestSequence && allowed.some((pattern) => pattern.test(body)) ? `\x1b${body}` : ""
  }

  private setModes(asked: ReadonlyArray<number>, isOn: boolean): string {
    const known = asked.filter((mode) => knownModes.has(mode))
    for (const mode of known) {
      if (isOn) this.modesOn.add(mode)
      else for (const off of alternateScreens.includes(mode) ? alternateScreens : [mode]) this.modesOn.delete(off)
    }
    return known.length === 0 ? "" : `\x1b[?${known.join(";")}${isOn ? "h" : "l"}`
  }

  /** On the normal screen, that sequence would move the cursor to where it was last saved. */
  private leaveAlternateScreen(): string {
    const mode = alternateScreens.findLast((mode) => this.modesOn.has(mode))
    return mode === undefined ? "" : `\x1b[?${mode}l`
  }
}
