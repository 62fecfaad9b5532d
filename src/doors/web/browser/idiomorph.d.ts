// The build copies the package's module here, since a browser cannot import it by name.
export { Idiomorph } from "idiomorph";
