// Eight tasks that report their progress at once, with one warning in the middle.
import { setTimeout as sleep } from "node:timers/promises"
import { Listr } from "listr2"

const tasks = Array.from({ length: 8 }, (_, number) => ({
  title: `Task ${number}`,
  task: async (_context, task) => {
    for (let step = 1; step <= 20; step++) {
      task.title = `Task ${number}: step ${step} of 20`
      if (number === 3 && step === 10) console.warn("warning: task 3 is slow")
      await sleep(15)
    }
  },
}))

await new Listr(tasks, { concurrent: true }).run()
