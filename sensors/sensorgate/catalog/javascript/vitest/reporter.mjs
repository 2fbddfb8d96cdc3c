// A reporter for Vitest. It logs progress, and makes the settings that no command-line flag can.
import { appendFileSync } from "node:fs";

const { setupFile, measure, listsAll, noFloor } = JSON.parse(process.env.SENSORGATE_VITEST ?? "{}");
const progress = process.env.SENSORGATE_PROGRESS;

function log(file, test, step) {
  if (progress) appendFileSync(progress, `${JSON.stringify([file, test, step])}\n`);
}

export default class {
  onInit(vitest) {
    if (setupFile) for (const project of vitest.projects) project.config.setupFiles.push(setupFile);
    const { coverage } = vitest.config;
    if (noFloor) coverage.thresholds = undefined;
    if (coverage.thresholds) coverage.thresholds.autoUpdate = false;
    // Files that no test loads are added only where they cannot sink the project's own floor.
    if (measure?.length && !coverage.thresholds) coverage.include ??= measure;
    if (listsAll && coverage.include) appendFileSync(listsAll, "");
  }

  onTestModuleQueued(module) {
    log(module.moduleId, "", 1);
  }

  onTestModuleEnd(module) {
    log(module.moduleId, "", -1);
  }

  onTestCaseReady(test) {
    log(test.module.moduleId, test.fullName, 1);
  }

  onTestCaseResult(test) {
    log(test.module.moduleId, test.fullName, -1);
  }
}
