#pragma once

// What the parts of tercet._native have in common. Options and results cross as dictionaries, to which the
// Python package gives types.

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "client/cancellation.h"
#include "core/error.h"
#include "tercet/client.h"

namespace tercet::python {

namespace py = pybind11;
using namespace py::literals;

/// An object of the SDK that can be given up before Python collects it. Its calls need the GIL.
template <class Object>
class Handle {
 public:
  explicit Handle(Object object) : object_(std::move(object)) {}
  Handle(Handle&& other) noexcept : object_(std::exchange(other.object_, std::nullopt)) {}
  ~Handle() { close(); }

  [[nodiscard]] Object get() const {
    if (!object_) fail(ErrorKind::bad_input, "the client is closed");
    return *object_;
  }

  /// Parties may take a moment to stop, and meanwhile a thread of the SDK may need the GIL for a notice.
  void close() noexcept {
    std::optional<Object> last = std::exchange(object_, std::nullopt);
    if (!last) return;
    PyThreadState* thread = PyEval_SaveThread();
    last.reset();
    PyEval_RestoreThread(thread);
  }

 private:
  std::optional<Object> object_;
};

/// Returns `work()`, which runs without the GIL and ends early after a stop.
auto released(const std::stop_source& stop, const auto& work) {
  const py::gil_scoped_release release;
  const Cancellable cancellable(stop.get_token());
  return work();
}

/// released(), for work on a handle's object.
template <class Object>
auto released(const std::stop_source& stop, const Handle<Object>& handle, const auto& work) {
  const Object object = handle.get();
  return released(stop, [&] { return work(object); });
}

/// Leaves `value` as it is if the option is absent or None.
template <class Value>
void read(const py::dict& options, const char* name, Value& value) {
  if (!options.contains(name) || options[name].is_none()) return;
  try {
    value = options[name].cast<Value>();
  } catch (const py::cast_error&) {
    throw py::type_error(concat(name, " has the wrong type, or is out of range"));
  }
}

template <class Item>
py::list to_list(const std::vector<Item>& items, const auto& convert) {
  py::list list;
  for (const Item& item : items) list.append(convert(item));
  return list;
}

using Texts = std::vector<std::pair<std::string, std::optional<std::string>>>;

std::vector<sdk::Record> to_records(const Texts& texts);
sdk::RunOptions to_run_options(const py::dict& options);
py::dict to_dict(const sdk::Cost& cost);
py::dict to_dict(const sdk::ModelInfo& info);

void bind_model(py::module_& module);
void bind_client(py::module_& module);
void bind_privacy(py::module_& module);

}  // namespace tercet::python
