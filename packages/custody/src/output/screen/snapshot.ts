// The bytes that bring another terminal into the emulator's state, so that later output has the same effect on both.
import type { IBuffer, Terminal } from "@xterm/headless"
import { Effect } from "../../effect.ts"
import { mouseEncodings } from "../../model/mouse.ts"
import type { Secrets } from "../redact/Secrets.ts"
import type { InputModes } from "./InputModes.ts"
import { type Charset, coreOf, type CoreBuffer } from "./internals.ts"
import { paint, styleOf } from "./paint.ts"

const trackingModes = { x10: 9, vt200: 1000, drag: 1002, any: 1003 }

const switches = (modes: Terminal["modes"]): ReadonlyArray<readonly [mode: number, isOn: boolean]> => [
  [1, modes.applicationCursorKeysMode],
  [45, modes.reverseWraparoundMode],
  [1004, modes.sendFocusMode],
  [2004, modes.bracketedPasteMode],
  ...Object.entries(trackingModes).map(([name, mode]) => [mode, modes.mouseTrackingMode === name] as const),
]

const noKittyFlags = "\x1b[<99u"
const clear = "\x1b[0m\x1b(B\x1b[r\x1b[H\x1b[2J"

/**
 * Leaves a terminal blank and in its usual modes, also from inside a sequence. A full reset would be shorter, but
 * would take the terminal's own scrollback.
 */
export const blankTerminal: string = [
  `\x18${noKittyFlags}\x1b[?1049l${noKittyFlags}\x1b[>4m\x1b[4;20l\x1b>\x1b[0 q\x1b[?7;25h`,
  `\x1b[?1;6;45;1004;2004;2026;${[...Object.values(trackingModes), ...mouseEncodings].join(";")}l`,
  `\x1b)B\x0f${clear}`,
].join("")

const when = (condition: boolean, sequence: string): string => (condition ? sequence : "")
export const moveTo = (row: number, col: number): string => `\x1b[${row + 1};${col + 1}H`

/** Of the other character sets, only line drawing is in use. */
const nameOf = (charset: Charset): string => (charset?.["q"] === "─" ? "0" : "B")

const tabStops = ({ tabs }: CoreBuffer, cols: number): string => {
  const columns = Array.from({ length: cols }, (_, col) => col)
  if (columns.every((col) => (tabs[col] === true) === (col % 8 === 0))) return ""
  return `\x1b[3g${columns.map((col) => when(tabs[col] === true, `\x1b[${col + 1}G\x1bH`)).join("")}`
}

const cursorShape = (terminal: Terminal): string => {
  const { cursorStyle = "", cursorBlink } = coreOf(terminal).coreService.decPrivateModes
  const shape = ["block", "underline", "bar"].indexOf(cursorStyle)
  return when(shape >= 0, `\x1b[${2 * shape + (cursorBlink === true ? 1 : 2)} q`)
}

/** Makes a blank terminal send what the program has asked for, apart from kitty's flags. */
export const keysAndMouse = ({ modes }: Terminal, inputModes: InputModes): string =>
  [
    ...switches(modes).map(([mode, isOn]) => when(isOn, `\x1b[?${mode}h`)),
    when(inputModes.mouseEncoding !== undefined, `\x1b[?${inputModes.mouseEncoding}h`),
    when(inputModes.modifyOtherKeys > 0, `\x1b[>4;${inputModes.modifyOtherKeys}m`),
    when(modes.applicationKeypadMode, "\x1b="),
  ].join("")

export interface SnapshotOptions {
  /** These are masked wherever the screen shows them. */
  readonly secrets: Secrets
  readonly withScrollback: boolean
}

export interface EmulatorState {
  readonly terminal: Terminal
  readonly inputModes: InputModes
  readonly title: string
  /** The start of the sequence that the next output continues. */
  readonly unfinished: string
}

/** A snapshot holds no query, so a terminal answers nothing to it. */
export const snapshot = Effect.fnUntraced(function* (
  state: EmulatorState,
  { secrets, withScrollback }: SnapshotOptions,
): Effect.fn.Return<Buffer> {
  const { terminal, inputModes, title, unfinished } = state
  const { cols, rows, buffer, modes, options } = terminal
  const { buffers, coreService, _charsetService: charsets, _inputHandler: handler } = coreOf(terminal)
  const parts = [blankTerminal]

  /** Draws one of the two screens, and then restores the cursor that the program last saved on it. */
  function* draw(view: IBuffer, page: CoreBuffer): Effect.fn.Return<string | undefined> {
    const painting = yield* paint(view, cols, withScrollback ? 0 : view.baseY, secrets)
    const [firstFlags = 0, ...pushedFlags] = inputModes.kittyStacks[view.type]
    parts.push(
      painting.rows,
      tabStops(page, cols),
      when(firstFlags > 0, `\x1b[=${firstFlags}u`),
      ...pushedFlags.map((flags) => `\x1b[>${flags}u`),
      when(page.scrollTop > 0 || page.scrollBottom < rows - 1, `\x1b[${page.scrollTop + 1};${page.scrollBottom + 1}r`),
      moveTo(Math.max(0, page.savedY - page.ybase), page.savedX),
      `${styleOf(page.savedCurAttrData)}\x1b(${nameOf(page.savedCharset)}\x1b7`,
    )
    return painting.lastCharacter
  }

  const isAlternate = buffer.active.type === "alternate"
  let lastCharacter = yield* draw(buffer.normal, buffers.normal)
  if (isAlternate) {
    parts.push(`\x1b[?1049h${clear}`)
    lastCharacter = yield* draw(buffer.alternate, buffers.alt)
  }

  const { cursorX, cursorY } = buffer.active
  const { scrollTop, scrollBottom } = buffers.active
  // A change of screens can leave the cursor outside the margins, where origin mode could not put it.
  const isRelative = modes.originMode && cursorY >= scrollTop && cursorY <= scrollBottom
  parts.push(
    `\x1b(B${when(isRelative, "\x1b[?6h")}${moveTo(isRelative ? cursorY - scrollTop : cursorY, cursorX)}`,
    // After a character in the last column, the next one wraps. Only writing that character again restores this state.
    when(cursorX >= cols, lastCharacter ?? "\x1b[0m "),
    styleOf(handler.getAttrData()),
    ...Array.from("()*+", (slot, level) => {
      const name = nameOf(level === charsets.glevel ? charsets.charset : charsets._charsets[level])
      return when(name !== "B", `\x1b${slot}${name}`)
    }),
    ["", "\x0e", "\x1bn", "\x1bo"][charsets.glevel] ?? "",
    keysAndMouse(terminal, inputModes),
    when(modes.insertMode, "\x1b[4h"),
    when(options.convertEol === true, "\x1b[20h"),
    when(!modes.wraparoundMode, "\x1b[?7l"),
    when(coreService.isCursorHidden, "\x1b[?25l"),
    cursorShape(terminal),
    when(title !== "", `\x1b]2;${secrets.redactAgain(title)}\x07`),
    secrets.redactAgain(unfinished),
  )
  return Buffer.from(parts.join(""))
})
