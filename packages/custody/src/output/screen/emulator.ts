// A terminal emulator, loaded on first use.
import { setImmediate } from "node:timers/promises"
import type { Terminal } from "@xterm/headless"
import { Effect, Schedule } from "effect"
import { exportsOf } from "./exportsOf.ts"
import { roomToLoad } from "../../engine/descriptorLimit.ts"
import type { Screen } from "../../model/Screen.ts"
import type { Size } from "../text/Sheet.ts"
import { boundCounts, boundStrings } from "./bounds.ts"
import { correctCharacters } from "./characters.ts"
import { correctErasing, correctOriginMode } from "./corrections.ts"
import { InputModes } from "./InputModes.ts"
import { Intake } from "./Intake.ts"
import { blanksBeforeCursor, readScreen } from "./readScreen.ts"
import { atOnce, inOneSlice, inSlices } from "../../model/steps.ts"
import { snapshot, type SnapshotOptions } from "./snapshot.ts"

export interface Emulator {
  readonly terminal: Terminal
  readonly inputModes: InputModes
  /** Waits until the bytes have taken effect, within the host's budget. It is `add` and then `flush`. */
  readonly write: (bytes: Uint8Array) => Effect.Effect<void>
  readonly add: (bytes: Uint8Array) => void
  /** Emulates all that was added. If it is interrupted, the rest stays `pending`. */
  readonly flush: Effect.Effect<void>
  readonly pending: () => Buffer
  /** Bytes that bring another terminal into this one's state. Nothing may be written or resized meanwhile. */
  readonly snapshot: (options: SnapshotOptions) => Effect.Effect<Buffer>
  /** About how much memory it takes. */
  readonly heldBytes: () => number
  readonly screen: () => Screen
  /** The same within the host's budget, which a full screen of the largest size would exceed. */
  readonly readScreen: Effect.Effect<Screen>
  /** How many blanks lie between the end of the cursor's row and the cursor. A screen leaves them out. */
  readonly blanksBeforeCursor: () => number
}

export const scrollbackRows = 1000

/** The offset of a line feed before which all plain lines get pushed out of the scrollback, or at most 0 if none do. */
export const scrolledAwayUntil = (bytes: Buffer, rows: number): number => {
  let end = bytes.length
  for (let lines = scrollbackRows + 2 * rows; lines >= 0 && end > 0; lines--) end = bytes.lastIndexOf(0x0a, end - 1)
  return end
}

/** What the emulator takes for a cell, for a row beside its cells, and when it is empty. */
const [cellBytes, rowBytes, emptyBytes] = [12, 512, 256 * 1024]

/** The answers to a program that asks for the text and background colours: light on dark. */
const colours = [
  [10, "e5e5/e5e5/e5e5"],
  [11, "0000/0000/0000"],
] as const

type Packages = readonly [typeof import("@xterm/headless"), typeof import("@xterm/addon-unicode-graphemes")]

let packages: Promise<Packages> | undefined

/**
 * The addon decodes its tables into a Buffer, and reads their header from the start of the memory behind that. In Node's
 * shared pool that is anyone's bytes, which give wrong widths or an endless loop. So pooling is off while it loads.
 */
const importUnpooled = async (): Promise<Packages> => {
  const { poolSize } = Buffer
  Buffer.poolSize = 0
  try {
    const graphemes = await import("@xterm/addon-unicode-graphemes")
    // Each takes a good part of a turn to load.
    await setImmediate()
    return [await import("@xterm/headless"), graphemes]
  } finally {
    Buffer.poolSize = poolSize
  }
}

const importPackages = Effect.promise(() => (packages ??= importUnpooled()))

/** Fails with the errno while descriptors have run out. */
export const loadEmulator: Effect.Effect<Packages, string> = Effect.suspend(() =>
  packages === undefined ? Effect.andThen(roomToLoad, importPackages) : importPackages,
)

/** The same, but it waits for descriptors. */
const awaitEmulator = Effect.orDie(Effect.retry(loadEmulator, Schedule.spaced(50)))

/** `answer` gets what the terminal sends back to the program. */
export const makeEmulator = (size: Size, answer: (reply: string) => void = () => {}): Effect.Effect<Emulator> =>
  Effect.flatMap(awaitEmulator, (loaded) => inOneSlice(() => emulatorOf(loaded, size, answer)))

const emulatorOf = ([headless, graphemes]: Packages, size: Size, answer: (reply: string) => void): Emulator => {
  const terminal = new (exportsOf(headless).Terminal)({
    cols: size.cols,
    rows: size.rows,
    scrollback: scrollbackRows,
    allowProposedApi: true,
    logLevel: "off",
    windowOptions: { getWinSizeChars: true, getWinSizePixels: true, getCellSizePixels: true },
  })
  correctCharacters(terminal)
  terminal.loadAddon(new (exportsOf(graphemes).UnicodeGraphemesAddon)())
  for (const adjust of [boundCounts, boundStrings, correctOriginMode, correctErasing]) adjust(terminal)
  const inputModes = new InputModes(terminal, answer)
  const intake = new Intake(terminal)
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
  terminal.onTitleChange((text) => (title = text))

  const flush = inSlices(() => intake.emulate())
  return {
    terminal,
    inputModes,
    screen: () => atOnce(readScreen(terminal, title)),
    readScreen: inSlices(() => readScreen(terminal, title)),
    blanksBeforeCursor: () => blanksBeforeCursor(terminal),
    flush,
    add: (bytes) => intake.add(bytes),
    write: (bytes) =>
      Effect.suspend(() => {
        intake.add(bytes)
        return flush
      }),
    pending: () => intake.pending,
    snapshot: (options) =>
      Effect.map(
        inSlices(() => snapshot({ terminal, inputModes, title, unfinished: intake.unfinished }, options)),
        (text) => Buffer.from(text),
      ),
    heldBytes: () => {
      const rows = terminal.buffer.normal.length + terminal.buffer.alternate.length
      return emptyBytes + rows * (terminal.cols * cellBytes + rowBytes) + intake.pending.buffer.byteLength
    },
  }
}
