/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @typedef {{title: string, mount: Mount<any>, data: unknown}} Page */

/**
 * A widget with its data. tsc checks that the two agree, so a field that the app adds cannot be missed here.
 * @type {<Data>(title: string, mount: Mount<Data>, data: NoInfer<Data>) => Page}
 */
export const page = (title, mount, data) => ({ title, mount, data });
