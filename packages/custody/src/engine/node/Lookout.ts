// macOS hides the environment of its own programs, and with it the marker by which an orphan is known. So where `ps` is
// the table, running jobs are looked at regularly: a process that was seen below its parent stays known without one.

/** Milliseconds between looks. All jobs look in the same turn, and so share one run of `ps`. */
const period = 1000

export class Lookout {
  private readonly looks = new Set<() => void>()
  private timer: NodeJS.Timeout | undefined

  add(look: () => void): void {
    this.looks.add(look)
    this.timer ??= setInterval(() => this.looks.forEach((one) => one()), period).unref()
  }

  delete(look: () => void): void {
    this.looks.delete(look)
    if (this.looks.size > 0) return
    clearInterval(this.timer)
    this.timer = undefined
  }
}
