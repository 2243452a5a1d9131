roost_folder(project
  SOURCES checkout.cpp definition.cpp projects.cpp projects_setup.cpp scripts.cpp
          images/builds.cpp images/dockerfile.cpp images/maker.cpp images/oci.cpp images/order.cpp images/registry.cpp
          images/root.cpp images/steps.cpp
  USES gateway machine
  LINKS tomlplusplus::tomlplusplus
  TESTS images/dockerfile_test.cpp)
foreach(recipe standard dev desktop)
  roost_embed_text(project recipes/${recipe}.Dockerfile)
endforeach()
