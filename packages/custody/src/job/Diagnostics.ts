/** A job's errors that ended nothing. Over the limit it keeps the first ones, which name the cause, and a count. */
export class Diagnostics {
  private readonly kept: Array<string> = []
  private room: number
  private omitted = 0

  constructor(limit: number) {
    this.room = limit - countOf(Number.MAX_SAFE_INTEGER).length
  }

  add(message: string): void {
    // No character takes more than three bytes per UTF-16 unit.
    const text =
      this.kept.length === 0 && Buffer.byteLength(message) > this.room ? message.slice(0, this.room / 3) : message
    const size = Buffer.byteLength(text)
    if (this.omitted > 0 || size > this.room) this.omitted++
    else {
      this.kept.push(text.toWellFormed())
      this.room -= size
    }
  }

  get all(): ReadonlyArray<string> {
    return this.omitted === 0 ? [...this.kept] : [...this.kept, countOf(this.omitted)]
  }
}

const countOf = (omitted: number): string => `${omitted} more were left out.`
