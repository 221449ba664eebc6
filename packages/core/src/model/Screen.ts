/** What a person would see on a terminal. */
export interface Screen {
  /** The visible rows, without trailing blanks or trailing empty rows. */
  readonly text: string
  /** Every visible row. */
  readonly lines: ReadonlyArray<string>
  /** The rows that have scrolled off the top, oldest first. */
  readonly scrollback: ReadonlyArray<string>
  /** Counted from zero. */
  readonly cursor: { readonly row: number; readonly col: number }
  /** At least 2, the narrowest that is emulated. */
  readonly cols: number
  readonly rows: number
  readonly title: string
  /** Whether a full-screen program has switched to the alternate screen. */
  readonly alternate: boolean
}
