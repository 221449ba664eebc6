// A terminal emulator, loaded on first use.
import type { Terminal } from "@xterm/headless"
import { Effect, Schedule } from "../../effect.ts"
import { exportsOf } from "../../engine/ownFiles.ts"
import { roomToLoad } from "../../engine/descriptorLimit.ts"
import type { Screen } from "../../model/Screen.ts"
import type { TerminalSize } from "../../model/options.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import { unicodeRules } from "./characters.ts"
import { boundCounts, correctErasing, correctOriginMode } from "./handlers.ts"
import { InputModes } from "./InputModes.ts"
import { coreOf } from "./internals.ts"
import { PieceWriter } from "./PieceWriter.ts"
import { blanksBeforeCursor, readScreen } from "./readScreen.ts"
import { snapshot, type SnapshotOptions } from "./snapshot.ts"

export interface Emulator {
  readonly terminal: Terminal
  readonly inputModes: InputModes
  /** Emulates the bytes in pieces, and can be interrupted between two. `onPiece` gets each one's length beforehand. */
  readonly write: (bytes: Buffer, onPiece?: (length: number) => void) => Effect.Effect<void>
  /** Use this in place of the terminal's own `resize`, which can overflow the stack. */
  readonly resize: (size: TerminalSize) => void
  /** Bytes that bring another terminal into this one's state. Nothing may be written or resized meanwhile. */
  readonly snapshot: (options: SnapshotOptions) => Effect.Effect<Buffer>
  /** About how much memory it takes. */
  readonly heldBytes: () => number
  /** Whether only some rows scroll. A line outside them stays on the screen however many follow it. */
  readonly hasMargins: () => boolean
  readonly readScreen: Effect.Effect<Screen>
  /** How many blanks lie between the end of the cursor's row and the cursor. A screen leaves them out. */
  readonly blanksBeforeCursor: () => number
}

export const scrollbackRows = 1000

/** The memory that the emulator takes for a cell, for a row apart from its cells, and when it is empty. */
const cellBytes = 12
const rowBytes = 512
const emptyBytes = 256 * 1024

/** What each character takes that has joined another's cell. Only one row in `sampledRows` is searched for those. */
const joinedBytes = 48
const sampledRows = 16

const heldBytes = ({ buffer, cols }: Terminal): number => {
  let bytes = emptyBytes
  for (const page of [buffer.normal, buffer.alternate]) {
    bytes += page.length * (cols * cellBytes + rowBytes)
    for (let y = 0; y < page.length; y += sampledRows) {
      const joined = (page.getLine(y)?.translateToString().length ?? 0) - cols
      bytes += Math.max(0, joined) * joinedBytes * sampledRows
    }
  }
  return bytes
}

const longestTitle = 4096

/** The answers to a program that asks for the text and background colours: light on dark. */
const colours = [
  [10, "e5e5/e5e5/e5e5"],
  [11, "0000/0000/0000"],
] as const

type Headless = typeof import("@xterm/headless")

let headless: Promise<Headless> | undefined

const importHeadless = Effect.promise(() => (headless ??= import("@xterm/headless")))

/** Fails with the errno if the host has run out of descriptors. */
export const loadEmulator: Effect.Effect<Headless, string> = Effect.suspend(() =>
  headless === undefined ? Effect.andThen(roomToLoad, importHeadless) : importHeadless,
)

/** Like `loadEmulator`, but it waits until descriptors are free. */
const awaitEmulator = Effect.orDie(Effect.retry(loadEmulator, Schedule.spaced(50)))

/**
 * The emulator rewraps every line before it drops what no longer fits in the scrollback. Going from 300 columns to 2 at
 * once would make 150 rows of each, and overflow the stack. So it first goes to twice the width, and each step at most
 * doubles the rows.
 */
const resize = (terminal: Terminal, { cols, rows }: TerminalSize): void => {
  if (terminal.cols > 2 * cols) resize(terminal, { cols: 2 * cols, rows })
  terminal.resize(cols, rows)
}

/** `answer` gets what the terminal sends back to the program. */
export const makeEmulator = (size: TerminalSize, answer: (reply: string) => void = () => {}): Effect.Effect<Emulator> =>
  Effect.flatMap(awaitEmulator, (loaded) => Effect.map(yieldIfBusy, () => emulatorOf(loaded, size, answer)))

const emulatorOf = (loaded: Headless, size: TerminalSize, answer: (reply: string) => void): Emulator => {
  const terminal = new (exportsOf(loaded).Terminal)({
    cols: size.cols,
    rows: size.rows,
    scrollback: scrollbackRows,
    allowProposedApi: true,
    logLevel: "off",
    windowOptions: { getWinSizeChars: true, getWinSizePixels: true, getCellSizePixels: true },
  })
  terminal.unicode.register(unicodeRules)
  terminal.unicode.activeVersion = unicodeRules.version
  for (const adjust of [boundCounts, correctOriginMode, correctErasing]) adjust(terminal)
  const inputModes = new InputModes(terminal, answer)
  const writer = new PieceWriter(terminal)
  // Links are not shown, and each one would be kept for as long as its line.
  terminal.parser.registerOscHandler(8, () => true)
  terminal.onData(answer)
  for (const [code, colour] of colours) {
    terminal.parser.registerOscHandler(code, (request) => {
      if (request === "?") answer(`\x1b]${code};rgb:${colour}\x1b\\`)
      return true
    })
  }
  let title = ""
  /** The memory that it takes, if that has been measured since it last changed. */
  let held: number | undefined
  terminal.onTitleChange((text) => (title = text.slice(0, longestTitle)))

  return {
    terminal,
    inputModes,
    readScreen: Effect.suspend(() => readScreen(terminal, title)),
    blanksBeforeCursor: () => blanksBeforeCursor(terminal),
    hasMargins: () => {
      const { scrollTop, scrollBottom } = coreOf(terminal).buffers.active
      return scrollTop > 0 || scrollBottom < terminal.rows - 1
    },
    write: Effect.fnUntraced(function* (bytes, onPiece) {
      for (let written = 0; written < bytes.length;) {
        yield* yieldIfBusy
        const piece = writer.nextPiece(bytes.subarray(written))
        written += piece.length
        onPiece?.(piece.length)
        piece.write()
        held = undefined
      }
    }),
    resize: (to) => {
      resize(terminal, to)
      held = undefined
    },
    snapshot: (options) =>
      Effect.suspend(() => snapshot({ terminal, inputModes, title, unfinished: writer.unfinished }, options)),
    heldBytes: () => (held ??= heldBytes(terminal)),
  }
}
