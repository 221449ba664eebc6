/** Some runtimes offer the exports of a CommonJS package only as its default. */
export const exportsOf = <A extends object>(module: A & { readonly default?: A }): A => module.default ?? module
