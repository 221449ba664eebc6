// A terminal emulator, loaded on first use.
import type { Terminal } from "@xterm/headless"
import { Effect, Schedule } from "effect"
import { exportsOf } from "../../common/exportsOf.ts"
import { roomToLoad } from "../../common/headroom.ts"
import { clampCounts } from "./clampCounts.ts"
import { boundClusters } from "./clusters.ts"
import type { Screen } from "../../model/Screen.ts"

export interface Emulator {
  readonly terminal: Terminal
  /** Waits until the bytes have taken effect. */
  readonly write: (bytes: Uint8Array) => Effect.Effect<void>
  readonly screen: () => Screen
  /** How many blanks lie between the end of the cursor's row and the cursor. A screen leaves them out. */
  readonly blanksBeforeCursor: () => number
}

export type Size = Pick<Screen, "cols" | "rows">

export const scrollbackRows = 1000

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
    return await Promise.all([import("@xterm/headless"), import("@xterm/addon-unicode-graphemes")])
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
export const makeEmulator = Effect.fnUntraced(function* (
  size: Size,
  answer: (reply: string) => void = () => {},
): Effect.fn.Return<Emulator> {
  const [headless, graphemes] = yield* awaitEmulator
  const terminal = new (exportsOf(headless).Terminal)({
    cols: size.cols,
    rows: size.rows,
    scrollback: scrollbackRows,
    allowProposedApi: true,
    logLevel: "off",
    windowOptions: { getWinSizeChars: true },
  })
  boundClusters(terminal)
  terminal.loadAddon(new (exportsOf(graphemes).UnicodeGraphemesAddon)())
  clampCounts(terminal)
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

  const screen = (): Screen => {
    const { cols, rows, buffer } = terminal
    const { baseY, cursorX, cursorY, type } = buffer.active
    const rowsFrom = (first: number, length: number): ReadonlyArray<string> =>
      Array.from(
        { length },
        (_, row) =>
          buffer.active
            .getLine(first + row)
            ?.translateToString(true)
            .trimEnd() ?? "",
      )
    const lines = rowsFrom(baseY, rows)
    return {
      text: lines.join("\n").trimEnd(),
      lines,
      scrollback: rowsFrom(0, baseY),
      cursor: { row: cursorY, col: Math.min(cursorX, cols - 1) },
      cols,
      rows,
      title,
      alternate: type === "alternate",
    }
  }

  const blanksBeforeCursor = (): number => {
    const { active } = terminal.buffer
    const line = active.getLine(active.baseY + active.cursorY)
    const [upToCursor = "", whole = ""] = [
      line?.translateToString(false, 0, active.cursorX),
      line?.translateToString(true),
    ]
    return Math.max(0, upToCursor.length - whole.trimEnd().length)
  }

  const write: Emulator["write"] = (bytes) =>
    Effect.callback((resume) => terminal.write(bytes, () => resume(Effect.void)))

  return { terminal, write, screen, blanksBeforeCursor }
})
