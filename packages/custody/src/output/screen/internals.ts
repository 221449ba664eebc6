// The parts of the emulator that its public API leaves out. The package's version is pinned.
import type { IBufferCell, Terminal } from "@xterm/headless"

/** The colours and styles of a cell, or of what is written next. Equal numbers mean equal colours and styles. */
export interface CellStyle extends IBufferCell {
  readonly fg: number
  readonly bg: number
  readonly getUnderlineStyle: () => number
}

/** What a character set draws in place of ASCII characters. */
export type Charset = Readonly<Record<string, string>> | undefined

interface CoreLine {
  isWrapped: boolean
  readonly fill: (cell: CellStyle) => void
}

/** The normal screen or the alternate one. `ybase` is the number of rows in its scrollback. */
export interface CoreBuffer {
  /** The cursor. */
  x: number
  y: number
  readonly ybase: number
  readonly lines: { readonly get: (y: number) => CoreLine; readonly set: (y: number, row: CoreLine) => void }
  readonly getNullCell: (style?: CellStyle) => CellStyle
  readonly scrollTop: number
  readonly scrollBottom: number
  readonly savedX: number
  readonly savedY: number
  readonly savedCurAttrData: CellStyle
  readonly savedCharset: Charset
  readonly tabs: Readonly<Record<number, boolean | undefined>>
}

interface Core {
  /** Unlike the public hook, this gives a handler the parameters themselves, so that it can change them. */
  readonly registerCsiHandler: (id: { final: string }, handler: (given: { params: Int32Array }) => boolean) => unknown
  readonly buffers: { readonly normal: CoreBuffer; readonly alt: CoreBuffer; readonly active: CoreBuffer }
  readonly coreService: {
    readonly isCursorHidden: boolean
    readonly decPrivateModes: {
      readonly origin: boolean
      readonly cursorStyle?: string
      readonly cursorBlink?: boolean
    }
  }
  readonly _charsetService: {
    readonly glevel: number
    readonly charset: Charset
    readonly _charsets: ReadonlyArray<Charset>
  }
  readonly _inputHandler: {
    /** Emulates the bytes synchronously. The public `write` would do so later, in pieces that we could not bound. */
    readonly parse: (bytes: Uint8Array) => unknown
    readonly getAttrData: () => CellStyle
    readonly _eraseAttrData: () => CellStyle
    readonly _parser: {
      /** Zero, unless it is inside an escape sequence. */
      readonly currentState: number
      /** The properties of the character that was just written. */
      readonly precedingJoinState: number
    }
  }
}

export const coreOf = (terminal: Terminal): Core => (terminal as Terminal & { readonly _core: Core })._core
