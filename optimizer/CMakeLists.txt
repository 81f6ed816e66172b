find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Ceres REQUIRED)

ebb_layer(ebb_optimizer PUBLIC ebb_text PRIVATE Eigen3::Eigen Ceres::ceres)
