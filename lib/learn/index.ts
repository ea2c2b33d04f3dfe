export { learn, type Learning, type LearnOptions, type LearnStats } from "./learn";
