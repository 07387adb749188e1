#include "client/generate/predecessors.h"
#include "client/python/binding.h"

PYBIND11_MODULE(_native, module) {
  namespace py = pybind11;
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the type.
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const tercet::Error& error) {
      const py::object make = py::module_::import("tercet._errors").attr("from_native");
      const py::object raised =
          make(static_cast<int>(error.kind()), static_cast<int>(error.reason()), py::bytes(error.what()));
      PyErr_SetObject(py::type::of(raised).ptr(), raised.ptr());
    }
  });
  py::class_<std::stop_source>(module, "Stop").def(py::init()).def("request", [](std::stop_source& stop) {
    const py::gil_scoped_release release;
    stop.request_stop();
  });
  using tercet::Predecessors;
  py::class_<Predecessors, std::shared_ptr<Predecessors>>(module, "Predecessors")
      .def(py::init([] { return Predecessors::of_this_thread(); }))
      .def("adopt",
           [](std::shared_ptr<Predecessors> own) { Predecessors::of_this_thread() = std::move(own); });
  module.def("version", &tercet::sdk::version);
  tercet::python::bind_model(module);
  tercet::python::bind_client(module);
  tercet::python::bind_privacy(module);
}
